//! The commands that `init` prints, as a shell reads them.

use std::path::Path;

/// A flag whose value is in no file, since it may be a secret.
pub(super) struct Withheld {
    pub(super) flag: &'static str,
    /// Such as `KEY=`.
    pub(super) label: String,
    pub(super) value: String,
}

impl Withheld {
    /// A value that came from the user's environment is named, and not shown.
    fn written(&self) -> String {
        let holds_it = |(name, value): &(String, String)| {
            let is_it = self.label.strip_suffix('=') == Some(name) && *value == self.value;
            let is_word = name.chars().all(|sign| sign.is_ascii_alphanumeric() || sign == '_');
            is_word && (is_it || value.len() >= 8 && self.value.ends_with(value))
        };
        let mut variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let word = match variables.find(holds_it) {
            Some((name, value)) => format!(
                "{}\"${name}\"",
                quoted(&format!("{}{}", self.label, &self.value[..self.value.len() - value.len()]))
            ),
            None => quoted(&format!("{}{}", self.label, self.value)),
        };
        format!(" {} {word}", self.flag)
    }
}

/// `fixture` is one that the target does not name.
pub(super) fn commands(
    files: [&Path; 3],
    fixture: Option<&str>,
    withheld: &[Withheld],
) -> [String; 3] {
    let [target, scenario, policy] =
        files.map(|path| quoted(&path.strip_prefix(".").unwrap_or(path).to_string_lossy()));
    let target =
        format!("--target {target}{}", withheld.iter().map(Withheld::written).collect::<String>());
    let fixture =
        fixture.map(|fixture| format!(" --fixture {}", quoted(fixture))).unwrap_or_default();
    [
        format!("blastradius map {target}{fixture} --policy {policy}"),
        format!("blastradius run {target} --scenario {scenario}"),
        format!("blastradius run {target}"),
    ]
}

/// No word of a command line holds a NUL, which alone cannot be quoted.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
