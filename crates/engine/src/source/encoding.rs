//! A script's text, in whatever encoding it declares.

use std::io;

use encoding_rs::{Encoding, UTF_8};

/// PostgreSQL's names for encodings, where the web's differ.
const LABELS: [(&str, &str); 12] = [
    ("LATIN5", "iso-8859-9"),
    ("LATIN6", "iso-8859-10"),
    ("LATIN7", "iso-8859-13"),
    ("LATIN8", "iso-8859-14"),
    ("LATIN9", "iso-8859-15"),
    ("LATIN10", "iso-8859-16"),
    ("WIN866", "ibm866"),
    ("KOI8R", "koi8-r"),
    ("KOI8U", "koi8-u"),
    ("EUC_CN", "gbk"),
    ("UHC", "euc-kr"),
    // It means no encoding at all, and this one keeps every byte apart.
    ("SQL_ASCII", "latin1"),
];

/// A byte order mark decides, then being valid UTF-8, then a dump's `SET client_encoding`.
pub(super) fn decode(bytes: &[u8]) -> io::Result<String> {
    let (encoding, mark) = match Encoding::for_bom(bytes) {
        Some(found) => found,
        None if str::from_utf8(bytes).is_ok() => (UTF_8, 0),
        None => (declared(bytes).unwrap_or(UTF_8), 0),
    };
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    let fault = || io::Error::other(format!("it is not {}. Save it as UTF-8", encoding.name()));
    let text = text.ok_or_else(fault)?.replace("\r\n", "\n");
    // A lone CR ends a line only in a file whose first line ends so. Elsewhere it is data.
    let first_end = text.chars().find(|sign| matches!(sign, '\r' | '\n'));
    Ok(if first_end == Some('\r') { text.replace('\r', "\n") } else { text })
}

fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1 << 16)]);
    let setting = blastradius_base::text::pattern!(
        r"(?im)^(?:SET client_encoding (?:=|TO)|\\encoding) '?([\w-]+)"
    );
    let name = setting.captures(&start)?[1].to_uppercase();
    let known = LABELS.iter().find(|(own, _)| *own == name).map(|(_, label)| (*label).to_owned());
    let label = known.unwrap_or_else(|| name.replace("WIN", "windows-").replace('_', "-"));
    Encoding::for_label(label.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_read_in_the_encoding_that_it_declares() {
        let dump = |name: &str, bytes: &[u8]| {
            [format!("SET client_encoding = '{name}';\n").as_bytes(), bytes].concat()
        };
        let cases = [
            (dump("LATIN1", b"caf\xe9"), "café"),
            (dump("LATIN9", b"\xa4"), "€"),
            (dump("WIN1251", b"\xe4\xe0"), "да"),
            (dump("EUC_JP", b"\xc6\xfc"), "日"),
            (dump("LATIN1", "café".as_bytes()), "café"),
            (b"\xff\xfe\xe9\0\r\0\n\0".to_vec(), "é\n"),
        ];
        for (bytes, end) in cases {
            assert!(decode(&bytes).unwrap().ends_with(end), "{end}");
        }
        assert!(decode(b"caf\xe9").unwrap_err().to_string().contains("not UTF-8"));
    }
}
