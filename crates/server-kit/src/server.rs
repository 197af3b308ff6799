//! A server: its tools, and what it says of itself.

use std::fs;
use std::path::Path;

use crate::budget::Budget;
use crate::error::Error;
use crate::sqlite::expand_home;
use crate::tool::Tool;

/// A named list of tools.
#[must_use]
pub struct Server {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) given_name: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) budget: Budget,
    budget_key: Vec<String>,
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
            budget_key: Vec::new(),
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
        self.description(format!("Serves the database {name:?}.")).budget_path(path)
    }

    /// Sets each caller's budget. A `--budget-*` flag replaces the same part of it.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Names what is served, with no secret. Servers share their budgets if they have the same name
    /// and the same keys. [`Server::database`] adds one.
    pub fn budget_key(mut self, key: impl Into<String>) -> Self {
        self.budget_key.push(key.into());
        self
    }

    /// As [`Server::budget_key`], for a file or a folder, by whichever path it was reached.
    pub fn budget_path(self, path: &Path) -> Self {
        let path = expand_home(path);
        self.budget_key(fs::canonicalize(&path).unwrap_or(path).to_string_lossy())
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

    /// What tells this server's budgets from others in the state file.
    pub(crate) fn identity(&self) -> String {
        let name = self.given_name.as_deref().unwrap_or(self.name);
        format!("{name} {}", self.budget_key.join(" "))
    }

    pub(crate) fn tool_names(&self) -> String {
        self.tools.iter().map(Tool::name).collect::<Vec<_>>().join(", ")
    }

    /// Many clients show the model nothing but the tools, so each of them carries the text too.
    pub(crate) fn describe_everywhere(&mut self, text: &str) {
        self.description = Some(text.to_owned());
        for tool in &mut self.tools {
            let own = tool.listing.description.take().unwrap_or_default();
            tool.listing.description = Some(format!("{own} About this server: {text}").into());
        }
    }

    pub(crate) fn keep_only(&mut self, names: &[String]) -> Result<(), Error> {
        let names: Vec<_> = names.iter().map(|name| name.trim()).collect();
        if let Some(name) = names.iter().find(|name| self.tools.iter().all(|t| t.name() != **name))
        {
            return Err(Error::UnknownTool { name: (*name).to_owned(), known: self.tool_names() });
        }
        self.tools.retain(|tool| names.contains(&tool.name()));
        Ok(())
    }
}
