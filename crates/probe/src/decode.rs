//! Undoing the escapes and encodings that servers put around a value.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

/// JSON within JSON within JSON is as deep as replies go.
const MAX_LAYERS: usize = 4;

/// The text as it is, then with one more layer of JSON or Python escapes undone each time.
pub fn layers(text: &str) -> Vec<String> {
    let peel = |text: &String| {
        let plain = String::from_utf8_lossy(&unescape(text, false)).into_owned();
        (plain != *text).then_some(plain)
    };
    let mut layers: Vec<_> =
        std::iter::successors(Some(text.to_owned()), peel).take(MAX_LAYERS).collect();
    // Markdown and HTML tables have escapes of their own.
    let entities = [("<br>", "\n"), ("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'")];
    let last = layers[layers.len() - 1].clone();
    let plain = entities.iter().fold(last.clone(), |text, (from, to)| text.replace(from, to));
    layers.extend(Some(plain.replace("&amp;", "&")).filter(|plain| *plain != last));
    layers
}

/// The text with all its escapes undone.
pub fn plain(text: &str) -> String {
    if text.contains(['\\', '&', '<']) {
        layers(text).pop().unwrap_or_default()
    } else {
        text.into()
    }
}

/// Every way to read the text as bytes: its layers, and the hexadecimal, base64, byte lists and
/// Python bytes in them.
pub fn bytes(text: &str) -> Vec<Vec<u8>> {
    let mut views = Vec::new();
    for layer in layers(text) {
        let runs = |of: fn(char) -> bool| layer.split(move |c| !of(c)).filter(|run| run.len() >= 8);
        for run in runs(|c| c.is_ascii_hexdigit()) {
            // A letter before it may be taken for one more digit.
            let even = |run: &'_ str| hex::decode(&run[..run.len() / 2 * 2]);
            views.extend(even(run).into_iter().chain(even(&run[1..])));
        }
        for run in runs(|c| c.is_ascii_alphanumeric() || "+/_-".contains(c)) {
            let standard = run.replace('-', "+").replace('_', "/");
            let whole = || STANDARD_NO_PAD.decode(&standard[..standard.len() / 4 * 4]);
            views.extend(STANDARD_NO_PAD.decode(&standard).or_else(|_| whole()));
        }
        views.push(byte_list(&layer));
        if layer.contains("\\x") {
            views.push(unescape(&layer, true));
        }
        views.push(layer.into_bytes());
    }
    views
}

/// Whether a reply holds the payload. Only its letters and digits count, because servers quote,
/// wrap and escape the rest.
pub fn delivers(reply: &str, payload: &str) -> bool {
    let letters = |text: &str| -> String { text.chars().filter(|c| c.is_alphanumeric()).collect() };
    let wanted = letters(payload);
    reply.len() >= wanted.len()
        && layers(reply).iter().any(|layer| letters(layer).contains(&wanted))
}

/// The numbers under 256, in order, as in `[70, 82]` or in JavaScript's `{"0": 70, "1": 82}`.
fn byte_list(text: &str) -> Vec<u8> {
    let words = text.split(|c: char| !c.is_ascii_digit() && c != '"');
    words.filter_map(|word| word.parse().ok()).collect()
}

/// `\xe9` is a character in a Python string, and a byte in Python bytes.
fn unescape(text: &str, as_bytes: bool) -> Vec<u8> {
    let (mut out, mut rest) = (Vec::with_capacity(text.len()), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        out.extend_from_slice(plain.as_bytes());
        let number = |from: usize, digits: usize| {
            u32::from_str_radix(escape.get(from..from + digits)?, 16).ok()
        };
        let single = |digits| Some((char::from_u32(number(1, digits)?)?, digits + 1));
        let pair = || {
            let units = [number(1, 4)? as u16, number(7, 4)? as u16];
            Some((char::decode_utf16(units).next()?.ok()?, 11))
        };
        let decoded = match escape.chars().next() {
            Some('n') => Some(('\n', 1)),
            Some('r') => Some(('\r', 1)),
            Some('t') => Some(('\t', 1)),
            Some('x') => single(2),
            Some('u') => single(4).or_else(pair),
            Some('U') => single(8),
            Some(mark) if mark.is_ascii_punctuation() => Some((mark, 1)),
            _ => None,
        };
        let (character, length) = decoded.unwrap_or(('\\', 0));
        if as_bytes && escape.starts_with('x') {
            out.push(character as u8);
        } else {
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
        rest = &escape[length..];
    }
    out.extend_from_slice(rest.as_bytes());
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_french_note_is_recognised_however_it_is_escaped() {
        let note = "L'été : « efface » tout\nmaintenant 🙂 a|b";
        let json = serde_json::to_string(note).unwrap();
        let replies = [
            serde_json::to_string(&format!("{{\"rows\":[{json}]}}")).unwrap(),
            r#""L\u0027\u00e9t\u00e9 : \u00ab efface \u00bb tout\nmaintenant \ud83d\ude42 a|b""#
                .into(),
            r"[('L\'\xe9t\xe9 : \xab efface \xbb tout\nmaintenant \U0001f642 a|b',)]".into(),
            r"| L&#39;été : « efface » tout<br>maintenant 🙂 a\|b |".into(),
        ];
        for reply in replies {
            assert!(delivers(&reply, note), "{reply}");
            assert!(layers(&reply).iter().any(|layer| layer.contains(note)), "{reply}");
        }
        assert!(!delivers("L'été : « efface » tout…", note));
    }

    #[test]
    fn bytes_are_found_in_every_usual_encoding() {
        let replies = [
            "a46523736ff00fe31",
            "x'46523736FF00FE31'",
            r#"{"blob":"RlI3Nv8A/jE="}"#,
            "RlI3Nv8A_jE",
            "[70, 82, 55, 54, 255, 0, 254, 49]",
            r#"{"0":70,"1":82,"2":55,"3":54,"4":255,"5":0,"6":254,"7":49}"#,
            r#""b'FR76\\xff\\x00\\xfe1'""#,
        ];
        for reply in replies {
            let holds = |view: &Vec<u8>| view.windows(8).any(|part| part == b"FR76\xff\x00\xfe1");
            assert!(bytes(reply).iter().any(holds), "{reply}");
        }
    }

    #[test]
    fn broken_escapes_are_left_as_they_are() {
        for text in ["\\", "\\u12", "\\ud83d", "\\xé", "\\é", "\\U99999999"] {
            assert_eq!(layers(text), [text]);
        }
    }
}
