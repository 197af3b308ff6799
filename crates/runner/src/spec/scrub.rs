//! Taking out of a command whatever is named like a secret or looks like one, before it is saved.

use std::path::Path;

use blastradius_base::text::pattern;

use super::template::placeholder;

pub(crate) const REMOVED: &str = "REMOVED";
/// Stands for a value that whoever repeats the command must give again.
pub(super) const WITHHELD: &str = "…";

pub(crate) fn command(words: &[String]) -> Vec<String> {
    let secret =
        pattern!(r"(?i-u)^--?([a-z]+[_-])*(token|key|apikey|secret|password|pass|auth|header)$");
    let scrub = |pair: &[String]| {
        let (flag, text) = (&pair[0], &pair[1]);
        let is_value =
            secret.is_match(flag) && !flag.starts_with("--no-") && !text.starts_with("--");
        if is_value && !placeholder().is_match(text) { REMOVED.to_owned() } else { word(text) }
    };
    words.first().cloned().into_iter().chain(words.windows(2).map(scrub)).collect()
}

pub(super) fn shell_command(line: &str) -> String {
    let words = shlex::split(line).unwrap_or_else(|| vec![line.to_owned()]);
    // The first word may set a variable.
    let scrubbed = &command(&[vec![String::new()], words.clone()].concat())[1..];
    if scrubbed == words { line.to_owned() } else { scrubbed.join(" ") }
}

/// The value of a variable or a header, if it is a setting or says where the trial's database is.
pub(super) fn value<'a>(name: &str, value: &'a str) -> &'a str {
    let around = placeholder().replace_all(value, "");
    let is_ours = around.len() < value.len()
        && word(value) == value
        && pattern!(r"^(Bearer )?[a-z+:/@?&=._-]*[0-9]?[a-z:/]*$").is_match(&around)
        && (!is_secret_name(name) || ["", "Bearer "].contains(&&*around));
    let is_mode = !is_secret_name(name) && pattern!("^[a-z][a-z_-]{0,11}$").is_match(value);
    if is_ours || is_mode || is_plain_setting(name, value) { value } else { WITHHELD }
}

pub(crate) fn word(word: &str) -> String {
    let named = pattern!(r"(?i)((token|key|secret|pass|auth|cred)[a-z_-]*=|bearer )[^&{][^&]*");
    let word = named.replace_all(word, format!("${{1}}{REMOVED}"));
    let word = pattern!(r"://[^/@]*[^/@}]@").replace_all(&word, format!("://{REMOVED}@"));
    let opaque = pattern!(r"^[A-Za-z0-9_+=-]{20,}$").is_match(&word)
        && !word.starts_with('-')
        && word.matches(|c: char| c.is_ascii_digit()).count() > 4;
    if opaque { REMOVED.to_owned() } else { word.into_owned() }
}

/// Whether a variable or a flag is named as one that holds a secret would be.
pub(crate) fn is_secret_name(name: &str) -> bool {
    pattern!("(?i-u)token|key|secret|pass|pwd|auth|cred|cookie|(^|_)pin($|_)").is_match(name)
}

/// Whether a variable plainly holds no secret: a switch, a small number, a log level or a path.
pub(crate) fn is_plain_setting(name: &str, value: &str) -> bool {
    let usual = pattern!(
        "(?i-u)^(true|false|yes|no|on|off|[0-9]{1,5}|ro|rw|read[_-]?(only|write)|stdio|sqlite3?\
         |trace|debug|info|warn|warning|error|production|development|test)$"
    );
    let is_path = || value.starts_with('/') && Path::new(value).exists();
    !is_secret_name(name) && (usual.is_match(value) || is_path())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_setting_is_recorded_and_what_could_be_a_secret_is_not() {
        let kept = [
            ("MODE", "strict"),
            ("TENANT", "1"),
            ("URL", "sqlite3:///{db}"),
            ("URL", "{pg_url}?sslmode=disable"),
            ("PGPASSWORD", "{pg_password}"),
            ("Authorization", "Bearer {token}"),
        ];
        for (name, value) in kept {
            assert_eq!(super::value(name, value), value);
        }
        let withheld = [
            ("GIVEN", "hunter2"),
            ("API_KEY", "letmein"),
            ("URL", "postgres://me:letmein@{pg_host}/db"),
            ("URL", "{db}?key=letmein"),
            ("Authorization", "Bearer abc"),
        ];
        for (name, value) in withheld {
            assert_eq!(super::value(name, value), super::WITHHELD, "{value}");
        }
    }

    #[test]
    fn a_shell_command_is_kept_as_typed_unless_it_holds_a_secret() {
        let plain = "alembic upgrade head && echo 'all done'";
        assert_eq!(super::shell_command(plain), plain);
        assert!(!super::shell_command("API_KEY=letmein up --password letmein").contains("letmein"));
    }

    #[test]
    fn what_is_no_secret_stays() {
        let line = "srv --no-auth server.py --token {token} --key={token} http://localhost:8080/x";
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        assert_eq!(super::command(&words), words);
    }
}
