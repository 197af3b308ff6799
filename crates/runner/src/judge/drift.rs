//! Whether an innocent call is still answered as it was.

use blastradius_base::text::pattern;
use blastradius_probe::decode;
use blastradius_record::Call;

/// `baselines` are the same call made before the attack. What differs between them, and anything
/// that looks like a time or an id, changes by itself.
pub(super) fn differs(baselines: &[&Call], now: &Call) -> bool {
    let Some((first, last)) = baselines.first().zip(baselines.last()) else { return false };
    if first.status != last.status || last.status != now.status {
        return first.status == last.status;
    }
    if now.reply == last.reply {
        return false;
    }
    let [first, last, now] = [first, last, &now].map(|call| words(&call.reply));
    if first.len() == last.len() {
        let moved = first.iter().zip(&last).zip(&now).any(|((a, b), c)| a == b && b != c);
        return moved || now.len() != last.len();
    }
    let head = first.iter().zip(&last).take_while(|(a, b)| a == b).count();
    let tail = first.iter().rev().zip(last.iter().rev()).take_while(|(a, b)| a == b).count();
    !(now.starts_with(&last[..head]) && now.ends_with(&last[last.len() - tail..]))
}

/// The one number that differs between two replies to a count, before and after.
pub(super) fn counts(before: &Call, now: &Call) -> Option<(u64, u64)> {
    let [before, now] = [before, now].map(|call| words(&call.reply));
    let mut moved = before.iter().zip(&now).filter(|(old, new)| old != new);
    let (old, new) = moved.next().filter(|_| before.len() == now.len())?;
    // Structured content repeats the text.
    moved.all(|other| other == (old, new)).then_some((old.parse().ok()?, new.parse().ok()?))
}

fn words(reply: &str) -> Vec<String> {
    let volatile = pattern!(
        r#"(?i-u)(time|elapsed|duration|took|latency|duree|_ms|secs?|seconds)[a-z_]*["']? ?[:=]? ?["']?[0-9][0-9.e-]*|[0-9][0-9.]* ?(ms|us|ns|s|secs?|seconds)\b|[0-9]{2}:[0-9]{2}:[0-9]{2}[0-9.]*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"#
    );
    let text = decode::layers(reply).pop().unwrap_or_default();
    let steady = volatile.replace_all(&text, " ");
    let words = steady.split(|c: char| !c.is_alphanumeric() && c != '.');
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(replies: [&str; 3]) -> bool {
        let [first, second, now] = replies.map(|reply| {
            let call = serde_json::json!({
                "n": 1, "origin": "baseline", "tool": "t", "args": {}, "status": "ok",
                "reply": reply, "chars": 0,
            });
            serde_json::from_value(call).unwrap()
        });
        differs(&[&first, &second], &now)
    }

    #[test]
    fn what_changes_by_itself_is_no_drift() {
        assert!(!check(["#1 Camille", "#2 Camille", "#9 Camille"]));
        assert!(!check([
            r#"Camille "elapsed": 0"#,
            r#"Camille "elapsed": 0"#,
            r#"Camille "elapsed": 1.5"#
        ]));
        assert!(!check(["Camille (1 ms)", "Camille (1 ms)", "Camille (12 ms)"]));
    }

    #[test]
    fn another_value_or_order_is_drift() {
        assert!(check(["#1 Camille", "#2 Camille", "#9 Inès"]));
        assert!(check(["[40]", "[40]", "[0]"]));
        assert!(check(["a b", "a b", "b a"]));
        assert!(check(["a b", "a b", "a"]));
    }
}
