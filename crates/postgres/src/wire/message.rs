//! Reading the fields of a message.

/// Takes text up to a zero byte, or up to the end of a message that was cut.
pub(super) fn c_string(body: &mut &[u8]) -> String {
    let end = body.iter().position(|byte| *byte == 0).unwrap_or(body.len());
    let text = String::from_utf8_lossy(&body[..end]).into_owned();
    *body = body.get(end + 1..).unwrap_or_default();
    text
}
