//! Finding a server's entry in the configuration of Claude Code, Claude Desktop, VS Code, Cursor or
//! Codex.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use blastradius_base::document::Document;
use blastradius_base::error::{At, Result, unknown};
use serde::Deserialize;
use serde_json::{Map, Value};

/// Claude Code keeps much else in the same file.
const MAX_MIB: u64 = 64;

/// Where VS Code has its `servers` and `inputs`: in mcp.json, settings, a workspace, a dev container.
const SECTIONS: [&str; 4] = ["", "/mcp", "/settings/mcp", "/customizations/vscode/mcp"];
const LISTS: [&str; 4] = ["mcpServers", "servers", "mcp_servers", "mcp.servers"];

/// One server, as its client has it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Entry {
    pub(super) command: Option<String>,
    args: Option<Vec<Scalar>>,
    /// A null takes a variable away.
    env: Option<BTreeMap<String, Option<Scalar>>>,
    #[serde(rename = "envFile")]
    pub(super) env_file: Option<String>,
    pub(super) cwd: Option<String>,
    /// Codex: variables that it passes on from its own environment.
    env_vars: Vec<Value>,
    /// Codex: the only tools that the model is given.
    pub(super) enabled_tools: Option<Vec<String>>,
    /// Codex: tools that the model is not given.
    pub(super) disabled_tools: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a text, a number, true or false")]
enum Scalar {
    Text(String),
    Number(serde_json::Number),
    Flag(bool),
}

impl Scalar {
    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            // Clients hand `3000.0` to a server as `3000`.
            Self::Number(number) => number.to_string().trim_end_matches(".0").to_owned(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

impl Entry {
    pub(super) fn args(&self) -> impl Iterator<Item = String> {
        self.args.iter().flatten().map(Scalar::text)
    }

    pub(super) fn env(&self) -> impl Iterator<Item = (String, String)> {
        let passed = self.env_vars.iter().filter_map(|v| v.get("name").unwrap_or(v).as_str());
        let passed = passed.map(|name| (name.to_owned(), format!("${{{name}}}")));
        let set = self.env.iter().flatten();
        passed.chain(set.filter_map(|(key, value)| Some((key.clone(), value.as_ref()?.text()))))
    }
}

/// The chosen server, and what its variables depend on.
pub(super) struct Chosen {
    pub(super) name: String,
    pub(super) entry: Entry,
    /// The folder that the client has open.
    pub(super) project: PathBuf,
    /// What VS Code offers for each `${input:…}` that is no password.
    pub(super) inputs: BTreeMap<String, String>,
}

/// `wanted` may be left out when the file has only one server that is switched on.
pub(super) fn choose(path: &Path, wanted: Option<&str>) -> Result<Chosen> {
    let file = Document::read(path, MAX_MIB)?;
    let fault = |message: String| file.error_at(None, "", message);
    let root = parse(&file)?;
    let here = std::env::current_dir().at("read", Path::new("."))?;

    let sections = || SECTIONS.iter().filter_map(|pointer| root.pointer(pointer));
    let shared = project_of(&file, &here);
    let mut servers: BTreeMap<&str, (&Value, &Path)> = BTreeMap::new();
    for (name, entry) in sections().flat_map(servers_of) {
        servers.insert(name, (entry, &shared));
    }
    let found = wanted.map_or(!servers.is_empty(), |name| servers.contains_key(name));
    if let Some((folder, project)) = local_scope(&root, &here, wanted, found).map_err(fault)? {
        servers.extend(servers_of(project).map(|(name, entry)| (&**name, (entry, folder))));
    }

    let is_on = |entry: &Value| entry["enabled"] != false && entry["disabled"] != true;
    let on: Vec<&str> = servers.keys().copied().filter(|name| is_on(servers[name].0)).collect();
    let names: Vec<&str> = servers.keys().copied().collect();
    let name = match (wanted, &on[..], &names[..]) {
        (_, _, []) => {
            let lists = "`mcpServers`, `servers` or `mcp_servers`";
            return Err(fault(format!("it has no server under {lists}")));
        }
        (Some(name), ..) => name,
        (None, [only], _) | (None, _, [only]) => only,
        _ => return Err(fault(format!("choose with --server, among {}", names.join(", ")))),
    };
    let (entry, project) =
        servers.get(name).ok_or_else(|| fault(unknown("server", name, &names)))?;
    let entry = serde_path_to_error::deserialize(*entry)
        .map_err(|cause| fault(format!("server `{name}`: {cause}")))?;
    let inputs = sections().filter_map(|section| section["inputs"].as_array()).flatten();
    let default = |input: &Value| {
        let value = input["default"].as_str().filter(|_| input["password"] != true)?;
        Some((input["id"].as_str()?.to_owned(), value.to_owned()))
    };
    Ok(Chosen {
        name: name.to_owned(),
        entry,
        project: project.to_path_buf(),
        inputs: inputs.filter_map(default).collect(),
    })
}

fn parse(file: &Document) -> Result<Value> {
    let is_toml = Path::new(&file.name).extension().is_some_and(|e| e.eq_ignore_ascii_case("toml"));
    if is_toml {
        return file.parse();
    }
    // A missing comma is more likely a lost line than a style.
    let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..<_>::default() };
    jsonc_parser::parse_to_serde_value(&file.text, &options)
        .map_err(|cause| file.error_at(Some(cause.range().start), "", cause.kind()))
}

fn servers_of(section: &Value) -> impl Iterator<Item = (&String, &Value)> {
    LISTS.iter().filter_map(|list| section[list].as_object()).flat_map(Map::iter)
}

/// A client's own folder lies in the project. A user's settings apply wherever the user is.
fn project_of(file: &Document, here: &Path) -> PathBuf {
    let folder = file.folder.as_deref().unwrap_or(here);
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let project = match folder.file_name().and_then(|name| name.to_str()) {
        Some(".vscode" | ".cursor" | ".codex" | ".claude" | ".devcontainer") => folder.parent(),
        Some("User" | "Claude") => None,
        _ => Some(&*folder),
    };
    let is_own = |project: &&Path| Some(*project) != home.as_deref() || file.stem() == ".mcp";
    project.filter(is_own).unwrap_or(here).to_owned()
}

/// Claude Code's servers for one project: the one that we are in, or else the only one that has what
/// is wanted. `found` says that the rest of the file has that already.
fn local_scope<'a>(
    root: &'a Value,
    here: &Path,
    wanted: Option<&str>,
    found: bool,
) -> Result<Option<(&'a Path, &'a Value)>, String> {
    let projects = root["projects"].as_object().into_iter().flatten();
    let mut projects: Vec<(&Path, &Value)> = projects.map(|(at, p)| (Path::new(at), p)).collect();
    let is_wanted = |(name, _): (&String, &Value)| wanted.is_none_or(|wanted| wanted == name);
    projects.retain(|(_, project)| servers_of(project).any(is_wanted));
    let around = projects.iter().filter(|(folder, _)| here.starts_with(folder));
    match (around.max_by_key(|(folder, _)| folder.as_os_str().len()), &projects[..]) {
        (Some(nearest), _) => Ok(Some(*nearest)),
        (None, []) => Ok(None),
        _ if found => Ok(None),
        (None, [only]) => Ok(Some(*only)),
        _ => {
            let folders: Vec<_> = projects.iter().map(|(at, _)| at.to_string_lossy()).collect();
            Err(format!("several projects have servers. Run this in one of {}", folders.join(", ")))
        }
    }
}
