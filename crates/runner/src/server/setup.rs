//! Running the user's command that makes a fixture, as confined as their server.

use std::process::Stdio;
use std::time::Duration;

use blastradius_base::error::{Error, Result};
use blastradius_engine::Instance;
use blastradius_sandbox::{Options, ProcessTree};

use super::hosting::Hosting;
use super::launch::Launch;
use super::process::{Site, overrun};
use crate::spec::sandbox::refusals;
use crate::spec::target::Target;
use crate::spec::template;
use crate::state::Folder;

const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Runs the target's `setup`, if it has one, with its server's variables and placeholders.
pub(crate) async fn run_setup(
    target: &Target,
    hosting: &Hosting,
    folder: &Folder,
    database: &dyn Instance,
) -> Result<()> {
    let Some(line) = &target.spec.setup else { return Ok(()) };
    let site = Site { target: &target.servers()[0], place: 0, hosting, folder, database };
    let mut launch = Launch::new(site.target, &folder.dir, database)?;
    let values: Vec<_> = launch.values.iter().map(|(name, v)| (name, shell_word(v))).collect();
    // Migration tools report their errors on either stream.
    let script = format!("exec >&2; {}", template::fill(line, &values));
    (launch.program, launch.args) = ("sh".into(), vec!["-c".to_owned(), script]);
    let mut command = site.command(&launch);
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command.current_dir(target.setup_folder.as_ref().unwrap_or(&folder.dir));

    let failed = |why: String| Error::Server(format!("the setup command failed: {why}"));
    let options = Options::new().confine(site.confinement(&launch)).observe();
    let started = ProcessTree::start(command, options);
    let tree = started.await.map_err(|cause| failed(cause.to_string()))?;
    let limits = [site.limits(tree.meter())];
    let mut why = tokio::select! {
        status = tree.wait() => match status {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => format!("it ended with {status}"),
            Err(cause) => cause.to_string(),
        },
        why = overrun(&limits) => why.unwrap_or_else(|cause| cause.to_string()),
        () = tokio::time::sleep(TIME_LIMIT) => format!("it did not end in {TIME_LIMIT:?}"),
    };
    tree.kill().await;
    let mut said = tree.stderr();
    for (private, name) in database.private_texts() {
        said = said.replace(&private, name);
    }
    if !said.is_empty() {
        why += &format!("\nits output: {said}");
    }
    if let Some(refused) = refusals(&tree.activity()) {
        why += &format!("\n{refused}");
    }
    Err(failed(why))
}

/// Plain values get no quotes, so that they also work inside the user's own.
fn shell_word(value: &str) -> String {
    match value.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c)) {
        true => value.to_owned(),
        false => format!("'{}'", value.replace('\'', r"'\''")),
    }
}
