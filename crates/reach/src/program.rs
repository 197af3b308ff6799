//! Reading a program's start.

use std::path::Path;

use blastradius_sandbox::Program;

const SHELLS: [&str; 8] = ["sh", "ash", "bash", "busybox", "dash", "ksh", "mksh", "zsh"];

pub(crate) fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn is_shell(path: &Path) -> bool {
    SHELLS.contains(&name(path))
}

/// Whether a search of `PATH` would look there.
pub(crate) fn is_on_path(path: &Path) -> bool {
    matches!(path.parent().map(name), Some("bin" | "sbin"))
}

/// The command of `sh -c COMMAND`.
pub(crate) fn shell_command(program: &Program) -> Option<&str> {
    let is_c = |arg: &&String| arg.starts_with('-') && !arg.starts_with("--") && arg.contains('c');
    let mut from_c = program.args.iter().skip_while(|arg| !is_c(arg)).skip(1);
    from_c.find(|arg| *arg != "--").filter(|_| is_shell(&program.path)).map(String::as_str)
}
