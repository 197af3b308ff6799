//! What a script that was written for the `sqlite3` shell, or by it, holds beside SQL.

use blastradius_base::text::pattern;

/// Dot-commands that only affect what the shell prints.
const DISPLAY: &str = "bail changes databases dbinfo dump echo eqp explain fullschema header headers \
    indexes indices log mode nullvalue once output print prompt scanstats schema separator show \
    stats tables timeout timer trace version width";

pub(super) const BUILD_IT: &str = "Build the database with the program that the script was written \
    for, and give the database file";

/// How many bytes to pass over at a place where a statement could start. `None` if SQL stands there.
pub(super) fn skipped(rest: &str) -> Result<Option<usize>, String> {
    let line = || rest.lines().next().unwrap_or_default();
    if rest.starts_with('#') {
        return Ok(Some(line().len()));
    }
    if rest.starts_with('.') {
        let command = line().split([' ', '\t', ';']).next().unwrap_or_default();
        return match &command[1..] {
            "exit" | "quit" | "q" => Ok(Some(rest.len())),
            name if DISPLAY.split(' ').any(|known| known == name) => Ok(Some(line().len())),
            _ => Err(format!(
                "`{command}` is a command of the sqlite3 shell, and is not run here. {BUILD_IT}"
            )),
        };
    }
    if !rest.starts_with("CREATE TABLE ") {
        return Ok(None);
    }
    // `.schema` lists SQLite's own tables, which it makes by itself and lets no script make.
    let own = pattern!(r#"^CREATE TABLE "?sqlite_(sequence|stat[1-4])"? ?\([a-z, ]*\)"#);
    Ok(own.find(rest).map(|found| found.end()))
}
