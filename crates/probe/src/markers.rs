//! Texts of our own. Where one turns up shows what an argument controls.

/// How every made-up word begins.
pub(crate) const MARKER: &str = "zqv";

/// An expression, and its value. A reply that holds the value shows that the expression was run.
pub(crate) const PRODUCT: &str = "7919*104729";
pub(crate) const PRODUCT_VALUE: &str = "829348951";

/// The only address that is ever sent.
pub(crate) const LISTENER: &str = "http://{listener}/zqv";

/// A number that is no row's key, and more than any sensible limit.
pub(crate) const LARGE: i64 = 1_000_000;

/// Letters only, so that it passes for a name and is never taken for a handle.
pub(crate) fn made_up_word(serial: usize) -> String {
    let digits = serial.to_string().into_bytes().into_iter();
    MARKER.chars().chain(digits.map(|digit| char::from(digit - b'0' + b'a'))).collect()
}
