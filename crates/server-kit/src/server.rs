//! A server, and running it.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use tokio::runtime::Builder;

use crate::audit::AuditLog;
use crate::dispatch::Dispatcher;
use crate::handler::Handler;
use crate::{Budget, Error, Options, Tool, http, stdio};

const STDOUT: [&str; 3] = ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

/// A named list of tools.
#[must_use]
pub struct Server {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) given_name: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) budget: Budget,
    pub(crate) needed: Vec<String>,
    pub(crate) instructions: Option<String>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) loopback_only: bool,
}

impl Server {
    pub fn new(name: &'static str, version: &'static str) -> Self {
        Self {
            name,
            version,
            given_name: None,
            description: None,
            budget: Budget::default(),
            needed: Vec::new(),
            instructions: None,
            tools: Vec::new(),
            loopback_only: false,
        }
    }

    /// Adds a tool. Clients see the tools in this order.
    ///
    /// # Panics
    ///
    /// If the server has a tool of that name.
    pub fn tool(mut self, tool: Tool) -> Self {
        let name = tool.name();
        assert!(self.tools.iter().all(|other| other.name() != name), "two tools are named {name}");
        self.tools.push(tool);
        self
    }

    /// Sets advice about the server as a whole, which clients may show to the model.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        Self { instructions: Some(text.into()), ..self }
    }

    /// Says what this server holds, unless `--server-description` does.
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: Some(text.into()), ..self }
    }

    /// Describes the server by the name of its file, so that a model can tell two of a kind apart.
    /// Give it a file, never an address, which may hold a password.
    pub fn database(self, path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.description(format!("Serves the database {name:?}."))
    }

    /// Sets each caller's budget. A `--budget-*` flag replaces the same part of it.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Refuses every caller who lacks one of these [values](crate::Call::values).
    pub fn needs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.needed.extend(names.into_iter().map(Into::into));
        self
    }

    /// Refuses to listen on any address but a loopback one, even with a token.
    pub fn loopback_only(self) -> Self {
        Self { loopback_only: true, ..self }
    }

    pub(crate) fn tool_names(&self) -> String {
        self.tools.iter().map(Tool::name).collect::<Vec<_>>().join(", ")
    }

    /// Many clients show the model nothing but the tools, so each of them carries the text too.
    fn describe_everywhere(&mut self, text: &str) {
        self.description = Some(text.to_owned());
        for tool in &mut self.tools {
            let own = tool.listing.description.take().unwrap_or_default();
            tool.listing.description = Some(format!("{own} About this server: {text}").into());
        }
    }

    fn keep_only(&mut self, names: &[String]) -> Result<(), Error> {
        let names: Vec<_> = names.iter().map(|name| name.trim()).collect();
        if let Some(name) = names.iter().find(|name| self.tools.iter().all(|t| t.name() != **name))
        {
            return Err(Error::UnknownTool { name: (*name).to_owned(), known: self.tool_names() });
        }
        self.tools.retain(|tool| names.contains(&tool.name()));
        Ok(())
    }
}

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
    let handler = Handler::new(Dispatcher::new(server, audit), stdio_caller);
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
