//! The file that declares the tools.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use blastradius_server_kit::Budget;
use blastradius_sql::{self as sql, Dialect};
use serde::Deserialize;
use toml::Spanned;

use crate::error::Error;
use crate::param::{self, Param, ParamFile};
use crate::statement::Statement;
use crate::value::Value;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    description: Option<String>,
    #[serde(default)]
    budget: Budget,
    #[serde(default)]
    tool: Vec<ToolFile>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolFile {
    name: Spanned<String>,
    description: String,
    sql: Spanned<String>,
    #[serde(default)]
    params: BTreeMap<Spanned<String>, ParamFile>,
    max_rows: Option<usize>,
    max_changed_rows: Option<u64>,
    #[serde(default)]
    confirm: bool,
}

pub(crate) struct Config {
    pub(crate) file: String,
    pub(crate) description: Option<String>,
    pub(crate) budget: Budget,
    pub(crate) tools: Vec<Declared>,
}

/// A tool that makes sense on its own. It has yet to meet the database.
pub(crate) struct Declared {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) sql: String,
    dialect: Dialect,
    /// In the order of the file.
    pub(crate) params: Vec<Param>,
    pub(crate) max_rows: Option<usize>,
    pub(crate) max_changed_rows: Option<u64>,
    pub(crate) confirm: bool,
    pub(crate) line: usize,
    pub(crate) sql_line: usize,
}

impl Declared {
    pub(crate) fn changed_rows_limit(&self) -> u64 {
        self.max_changed_rows.unwrap_or(1)
    }

    /// Whether it has a key that only a write takes.
    pub(crate) fn is_declared_a_write(&self) -> bool {
        self.confirm || self.max_changed_rows.is_some()
    }

    /// Its own SQL or that of a `from`, with a value for each parameter.
    pub(crate) fn statement(&self, sql: &str, values: &[Value]) -> Statement {
        param::statement(self.dialect, sql, &self.params, values)
    }
}

/// The faults of one file, which are all reported together.
pub(crate) struct Problems<'a> {
    file: &'a str,
    found: Vec<(usize, String)>,
}

impl<'a> Problems<'a> {
    pub(crate) fn new(file: &'a str) -> Self {
        Self { file, found: Vec::new() }
    }

    pub(crate) fn add(&mut self, line: usize, tool: &str, message: impl AsRef<str>) {
        self.found.push((line, format!("tool `{tool}`: {}", message.as_ref())));
    }

    pub(crate) fn or<T>(mut self, value: T) -> Result<T, Error> {
        if self.found.is_empty() {
            return Ok(value);
        }
        self.found.sort_by_key(|(line, _)| *line);
        let located = |(line, text): &(usize, String)| {
            format!("{}:{line}: {}", self.file, text.replace(char::is_control, " "))
        };
        Err(Error::Config(self.found.iter().map(located).collect()))
    }
}

impl Config {
    pub(crate) fn read(path: &Path, dialect: Dialect) -> Result<Self, Error> {
        let file = path.display().to_string();
        match read_text(path) {
            Ok(text) => Self::parse(&file, text.trim_start_matches('\u{feff}'), dialect),
            Err(cause) => Err(Error::Config(vec![format!(
                "{file}: {cause}; give --config a TOML file in UTF-8, of at most 1 MiB"
            )])),
        }
    }

    /// The names of the caller's values that the tools bind.
    pub(crate) fn caller_values(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().flat_map(|tool| &tool.params).filter_map(Param::caller_value)
    }

    fn parse(file: &str, text: &str, dialect: Dialect) -> Result<Self, Error> {
        let text = text.replace("\r\n", "\n");
        let line_of = |span: Range<usize>| {
            1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()
        };
        let mut problems = Problems::new(file);
        let mut config = Self {
            file: file.to_owned(),
            description: None,
            budget: Budget::default(),
            tools: Vec::new(),
        };
        let parsed = match toml::from_str::<ConfigFile>(&text) {
            Ok(parsed) => parsed,
            Err(error) => {
                problems.found.push((error.span().map_or(1, line_of), error.message().to_owned()));
                return problems.or(config);
            }
        };
        config.description = parsed.description;
        config.budget = parsed.budget;
        if parsed.tool.is_empty() {
            problems.found.push((1, "there is no tool: add a [[tool]] table".to_owned()));
        }
        for tool in parsed.tool {
            let tool = declare(tool, dialect, &line_of, &mut problems);
            if let Some(first) = config.tools.iter().find(|other| other.name == tool.name) {
                problems.add(tool.line, &tool.name, format!("line {} has that name", first.line));
            }
            config.tools.push(tool);
        }
        problems.or(config)
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let path = blastradius_server_kit::sqlite::expand_home(path);
    let mut limited = File::open(path)?.take(MAX_BYTES + 1);
    let text = io::read_to_string(&mut limited);
    if limited.limit() == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { text }
}

fn declare(
    file: ToolFile,
    dialect: Dialect,
    line_of: &impl Fn(Range<usize>) -> usize,
    problems: &mut Problems<'_>,
) -> Declared {
    let mut tool = Declared {
        line: line_of(file.name.span()),
        sql_line: line_of(file.sql.span()),
        name: file.name.into_inner(),
        description: file.description.trim().to_owned(),
        sql: file.sql.into_inner(),
        dialect,
        params: Vec::new(),
        max_rows: file.max_rows,
        max_changed_rows: file.max_changed_rows,
        confirm: file.confirm,
    };
    let mut fault = |line, message: String| problems.add(line, &tool.name, message);
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if !(1..=64).contains(&tool.name.len()) || !tool.name.chars().all(is_name_char) {
        fault(tool.line, "a name has 1 to 64 ASCII letters, digits, `_` or `-`".into());
    }
    if tool.description.is_empty() {
        fault(tool.line, "the description is empty: tell the model when to use the tool".into());
    }
    if tool.max_rows == Some(0) || tool.max_changed_rows == Some(0) {
        fault(tool.line, "max_rows and max_changed_rows must be at least 1".into());
    }

    let names: Vec<_> = file.params.keys().map(|name| name.get_ref().clone()).collect();
    let mut in_order: Vec<_> = file.params.into_iter().collect();
    in_order.sort_by_key(|(name, _)| name.span().start);
    for (name, param) in in_order {
        let line = line_of(name.span());
        match Param::new(name.get_ref(), param, line) {
            Ok(param) => tool.params.push(param),
            Err(message) => fault(line, format!("parameter `{name}`: {message}")),
        }
    }

    let marks =
        |text, line| sql::parameters(dialect, text).into_iter().map(move |p| (p.name, line));
    let mut uses: Vec<_> = marks(&tool.sql, tool.sql_line).collect();
    for param in &tool.params {
        uses.extend(param.sql().flat_map(|text| marks(text, param.line)));
    }
    uses.dedup();
    for (mark, line) in uses.iter().filter(|(mark, _)| !names.iter().any(|name| name == mark)) {
        let example = format!("params.{mark} = {{ type = \"text\" }}");
        fault(*line, format!("`:{mark}` is not declared: add, for example, {example}"));
    }
    for param in tool.params.iter().filter(|p| uses.iter().all(|(mark, _)| *mark != p.name)) {
        let name = &param.name;
        fault(param.line, format!("parameter `{name}` is not used: write `:{name}` in the SQL"));
    }
    tool
}
