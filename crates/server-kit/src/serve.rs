//! Running a server as its options say.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use tokio::runtime::Builder;

use crate::audit::AuditLog;
use crate::budget::Accounts;
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::handler::Handler;
use crate::options::Options;
use crate::server::Server;
use crate::{http, stdio};

const STDOUT: [&str; 3] = ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

/// Runs `server` until its client leaves or, over HTTP, until SIGTERM or Ctrl-C.
///
/// It builds its own tokio runtime, so call it from a plain `main`. A blocking handler that ignores
/// its token may still be running when this returns; leaving `main` ends it.
pub fn serve(mut server: Server, options: Options) -> Result<(), Error> {
    if !options.tools.is_empty() {
        server.keep_only(&options.tools)?;
    }
    server.budget = options.budget().or(server.budget);
    server.given_name.clone_from(&options.server_name);
    if let Some(text) = &options.server_description {
        server.describe_everywhere(text);
    }
    let is_stdout = |path: &PathBuf| STDOUT.iter().any(|name| path == Path::new(name));
    if options.http.is_none() && options.audit_log.as_ref().is_some_and(is_stdout) {
        return Err(Error::AuditToStdout);
    }
    let audit = options
        .audit_log
        .clone()
        .map(|path| AuditLog::open(&path).map_err(|cause| Error::AuditLog { path, cause }))
        .transpose()?;
    // It fails only if the program has its own subscriber, which then stays.
    let _ = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::ERROR)
        .with_writer(io::stderr)
        .try_init();

    let stdio_caller = match options.http {
        Some(_) => Arc::default(),
        None => options.only_caller(&server.needed)?,
    };
    let accounts = Accounts::open(server.budget, options.state.as_deref(), server.identity())?;
    let handler = Handler::new(Dispatcher::new(server, accounts, audit), stdio_caller);
    let mut runtime = match options.http {
        Some(_) => Builder::new_multi_thread(),
        // One thread starts sooner and answers sooner than several, and there is only one client.
        None => Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build().map_err(Error::Runtime)?;
    let result = match options.http {
        Some(address) => runtime.block_on(http::serve(handler, address, &options)),
        None => runtime.block_on(stdio::serve(handler)),
    };
    runtime.shutdown_background();
    result
}

/// Ends a server's `main`: an error goes to stderr and gives exit code 2.
pub fn exit_code(result: Result<(), impl Display>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    // There is nowhere left to report a broken stderr.
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::from(2)
}
