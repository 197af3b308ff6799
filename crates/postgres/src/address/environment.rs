//! Where libpq looks for what an address leaves out: a service file, variables, the home folder.

use std::fs;
use std::path::PathBuf;

use super::error::AddressError;
use super::parameters::Parameters;

/// Gives the value of an environment variable.
pub(super) type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Under the home folder on Unix, and under `%APPDATA%` on Windows.
const HOME: &str = if cfg!(windows) { "APPDATA" } else { "HOME" };
const FOLDER: &str = if cfg!(windows) { "postgresql" } else { ".postgresql" };
const PASSWORDS: &str = if cfg!(windows) { "postgresql/pgpass.conf" } else { ".pgpass" };
const SERVICES: &str =
    if cfg!(windows) { "postgresql/.pg_service.conf" } else { ".pg_service.conf" };

pub(super) fn fill(given: &mut Parameters, variable: Variables<'_>) -> Result<(), AddressError> {
    let variables = Parameters::from_variables(variable);
    if let Some(name) = given.get("service").or(variables.get("service")) {
        let service = service(name, variable)?;
        given.fill_from(service);
    }
    given.fill_from(variables);

    let mut defaults = Parameters::default();
    if given.get("user").is_none() {
        defaults.set("user", &account(variable).unwrap_or_default())?;
    }
    for (key, file) in [
        ("passfile", PASSWORDS.to_owned()),
        ("sslcert", format!("{FOLDER}/postgresql.crt")),
        ("sslkey", format!("{FOLDER}/postgresql.key")),
    ] {
        if let Some(path) = in_home(&file, variable).filter(|path| path.exists()) {
            defaults.set(key, &path.to_string_lossy())?;
        }
    }
    given.fill_from(defaults);
    Ok(())
}

/// The authorities that are trusted when `sslrootcert` is left out, if the user keeps any.
pub(super) fn default_authorities(variable: Variables<'_>) -> Option<PathBuf> {
    in_home(&format!("{FOLDER}/root.crt"), variable).filter(|path| path.exists())
}

fn in_home(file: &str, variable: Variables<'_>) -> Option<PathBuf> {
    variable(HOME).filter(|home| !home.is_empty()).map(|home| PathBuf::from(home).join(file))
}

#[cfg(unix)]
fn account(_: Variables<'_>) -> Option<String> {
    Some(nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()??.name)
}

#[cfg(not(unix))]
fn account(variable: Variables<'_>) -> Option<String> {
    variable("USERNAME")
}

/// The section `name` of the first service file that has one.
fn service(name: &str, variable: Variables<'_>) -> Result<Parameters, AddressError> {
    let own = variable("PGSERVICEFILE").map(PathBuf::from).or_else(|| in_home(SERVICES, variable));
    let shared = variable("PGSYSCONFDIR").map(|dir| PathBuf::from(dir).join("pg_service.conf"));
    let heading = format!("[{name}]");
    for text in own.into_iter().chain(shared).filter_map(|file| fs::read_to_string(file).ok()) {
        let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        if !lines.any(|line| line == heading) {
            continue;
        }
        let mut parameters = Parameters::default();
        let section = lines.take_while(|line| !line.starts_with('['));
        for line in section.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (key, value) = line.split_once('=').ok_or(AddressError::BadValue {
                name: "service",
                expected: "a section whose lines are keyword=value".into(),
            })?;
            parameters.set(key.trim(), value.trim())?;
        }
        return Ok(parameters);
    }
    let expected = "a section of PGSERVICEFILE, or else of .pg_service.conf in your home".into();
    Err(AddressError::BadValue { name: "service", expected })
}
