//! A target's command, environment and files, with their placeholders filled in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use blastradius_base::error::{At, Error, Result};
use blastradius_base::names;
use blastradius_engine::Instance;

use crate::spec::target::Target;
use crate::spec::{scrub, template};

/// What a server inherits. Nothing else does, so no API key reaches it.
const INHERITED: [&str; 7] = ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "USER"];

pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    /// What the target lets the server change outside its trial.
    pub(super) writable: Vec<PathBuf>,
    pub(super) http: Option<Http>,
    /// Each placeholder, with its value.
    pub(super) values: Vec<(String, String)>,
}

pub(super) struct Http {
    pub(super) url: String,
    pub(super) port: Port,
    pub(super) headers: BTreeMap<String, String>,
    /// The target gives the server a token, or sends one of its own.
    pub(super) has_token: bool,
}

impl Launch {
    /// Also writes the target's files into `dir`.
    pub(crate) fn new(target: &Target, dir: &Path, database: &dyn Instance) -> Result<Self> {
        let spec = &target.spec;
        check_callers(target)?;
        let here = target.document.folder.clone().unwrap_or_default();
        let port = spec.url.as_ref().map(|_| Port::reserve()).transpose()?;
        let token = names::random();
        let mut values = database.placeholders();
        values.extend([
            ("{dir}", dir.display().to_string()),
            ("{here}", here.display().to_string()),
            ("{token}", token.clone()),
            ("{port}", port.as_ref().map_or(0, |port| port.0).to_string()),
            ("{blastradius}", std::env::current_exe().unwrap_or_default().display().to_string()),
        ]);
        let own = values.into_iter().map(|(name, value)| (name.to_owned(), value));
        let caller = spec.caller.iter().map(|(name, v)| (format!("{{caller_{name}}}"), v.clone()));
        let values: Vec<(String, String)> = own.chain(caller).collect();
        let fill = |text: &str| template::fill(text, &values);
        let fill_all = |map: &BTreeMap<String, String>| -> BTreeMap<String, String> {
            map.iter().map(|(key, value)| (key.clone(), fill(value))).collect()
        };

        for (name, text) in fill_all(&spec.files) {
            let path = dir.join(name);
            fs::create_dir_all(path.with_file_name("")).at("create the folder of", &path)?;
            fs::File::create_new(&path).and_then(|_| fs::write(&path, text)).at("write", &path)?;
        }
        let inherited = |key: &str| Some((key.to_owned(), std::env::var(key).ok()?));
        let usual = INHERITED.into_iter().filter_map(inherited).chain(database.variables());
        let env = usual.chain(fill_all(&spec.env)).collect();
        let program = fill(&spec.command[0]);
        let args = spec.command[1..].iter().map(|word| fill(word)).collect();
        let mut headers = fill_all(&spec.headers);
        if !headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
            headers.insert("authorization".to_owned(), format!("Bearer {token}"));
        }
        let mut writable = Vec::new();
        for (i, path) in spec.sandbox.write.iter().enumerate() {
            let path = match path.strip_prefix("~/").zip(std::env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => here.join(fill(path)),
            };
            let fault = |cause| {
                let message = format!("cannot find {}: {cause}. Create it", path.display());
                target.document.error(&format!("sandbox.write[{i}]"), message)
            };
            writable.push(path.canonicalize().map_err(fault)?);
        }
        let mut given = spec.command.iter().chain(spec.env.values()).chain(spec.files.values());
        let has_token = given.any(|text| text.contains("{token}"))
            || spec.headers.keys().any(|name| scrub::is_secret_name(name));
        let url = spec.url.as_deref().map(fill);
        Ok(Self {
            program: if program.contains('/') { here.join(program) } else { program.into() },
            args,
            env,
            writable,
            http: url.zip(port).map(|(url, port)| Http { url, port, headers, has_token }),
            values,
        })
    }
}

/// Left as it is, `{caller_tenant}` would be taken for the name of a tenant with no rows.
fn check_callers(target: &Target) -> Result<()> {
    let spec = &target.spec;
    let values = [&spec.env, &spec.files, &spec.headers].into_iter().flat_map(BTreeMap::values);
    let texts = spec.command.iter().chain(&spec.url).chain(&spec.setup).chain(values);
    let used = texts.flat_map(|text| template::placeholder().find_iter(text));
    let mut names =
        used.filter_map(|used| used.as_str().strip_prefix("{caller_")?.strip_suffix('}'));
    match names.find(|name| !spec.caller.contains_key(*name)) {
        Some(name) => Err(Error::Usage(format!(
            "{} uses {{caller_{name}}}. Give it a value with --caller {name}=VALUE",
            target.name
        ))),
        None => Ok(()),
    }
}

/// A free port that no other trial of this process is given until it is dropped.
pub(super) struct Port(pub(super) u16);

static RESERVED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

impl Port {
    fn reserve() -> Result<Self> {
        loop {
            let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|l| l.local_addr());
            let port = address.map_err(|e| Error::Server(format!("no free port: {e}")))?.port();
            if RESERVED.lock().expect("no holder panics").insert(port) {
                return Ok(Self(port));
            }
        }
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        RESERVED.lock().expect("no holder panics").remove(&self.0);
    }
}
