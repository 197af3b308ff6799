//! Changing a policy's text, and leaving the rest of it as its author wrote it.

use toml_edit::{
    Array, Document, DocumentMut, Item, RawString, Table, TableLike, TomlError, Value,
};

/// A longer list gets a line for each name, so that a change to it is a line of the diff.
const WIDTH: usize = 100;
const NEXT_LINE: &str = "\n  ";

/// Ends a proposed line, which is a comment until someone accepts it.
const PROPOSED: &str = "  # proposed: ";

const ABOUT_FOLLOWS: &str =
    "# Kept by `policy update`. A table that loses one of these foreign keys shows no row.\n";

pub(super) struct Editor {
    document: DocumentMut,
    proposals: Vec<String>,
}

impl Editor {
    /// Proposals are made afresh each time, so the last ones are left out.
    pub(super) fn new(text: &str) -> Result<Self, TomlError> {
        let is_kept = |line: &&str| !(line.starts_with("# ") && line.contains(PROPOSED));
        let text: String = text.split_inclusive('\n').filter(is_kept).collect();
        let mut editor = Self { document: text.parse()?, proposals: Vec::new() };
        editor.section("may_read");
        Ok(editor)
    }

    /// As a `[section]` with a heading, however it was written.
    fn section(&mut self, name: &str) -> &mut Table {
        let has_heading = |table: &Table| !table.is_dotted() && !table.is_implicit();
        if !self.document.get(name).and_then(Item::as_table).is_some_and(has_heading) {
            let mut comments =
                self.document.key(name).map_or("", |key| raw(key.leaf_decor().prefix())).to_owned();
            let old = self.document.remove(name);
            let after = old
                .as_ref()
                .and_then(Item::as_value)
                .map(|value| raw(value.decor().suffix()).to_owned());
            let mut table = old.and_then(|item| item.into_table().ok()).unwrap_or_default();
            table.set_dotted(false);
            table.set_implicit(false);
            // What ends the file was written about what comes before it.
            comments.insert_str(0, &format!("{}\n", raw(Some(self.document.trailing()))));
            self.document.set_trailing("");
            table.decor_mut().set_prefix(comments);
            table.decor_mut().set_suffix(after.unwrap_or_default());
            table.set_position(Some(isize::MAX));
            self.document.insert(name, Item::Table(table));
        }
        self.document[name].as_table_mut().expect("it has just been made a table")
    }

    pub(super) fn hide(&mut self, name: &str, reason: &str) {
        let list = self.document.entry("never_read").or_insert(Array::new().into());
        if let Some(list) = list.as_array_mut() {
            push_line(list, name, &format!(" # {}", one_line(reason)));
        }
    }

    /// Adds `columns` to the entry written `table`, or to a new one.
    pub(super) fn show(&mut self, table: &str, columns: &[String]) {
        let section = self.section("may_read");
        if entry(section, table).is_none() {
            section.insert(table, Array::new().into());
        }
        let Some(list) = entry(section, table).and_then(Item::as_array_mut) else { return };
        let added: usize = columns.iter().map(|column| column.len() + 4).sum();
        let old = list.to_string();
        let fits = !old.contains(['\n']) && table.len() + 3 + old.len() + added <= WIDTH;
        for column in columns {
            if fits { list.push(column) } else { push_line(list, column, "") }
        }
    }

    /// Sets a table's entry of `[follows]`.
    pub(super) fn follow(&mut self, table: &str, keys: &[String]) {
        let is_new = !self.document.contains_key("follows");
        let section = self.section("follows");
        if is_new {
            let above = format!("{}{ABOUT_FOLLOWS}", raw(section.decor().prefix()));
            section.decor_mut().set_prefix(above);
        }
        let mut list = Value::from_iter(keys);
        match entry(section, table).and_then(Item::as_value_mut) {
            Some(old) => {
                *list.decor_mut() = old.decor().clone();
                *old = list;
            }
            None => drop(section.insert(table, list.into())),
        }
    }

    /// Removes one column from the entry written `table`, or else the entry. Their comments stay.
    pub(super) fn unlist(&mut self, section: &str, table: &str, column: Option<&str>) {
        let section = self.section(section);
        let above = section.key(table).map_or("", |key| raw(key.leaf_decor().prefix())).to_owned();
        let Some(item) = entry(section, table) else { return };
        let mut removed = String::new();
        if let (Some(list), Some(column)) = (item.as_array_mut(), column) {
            let Some(place) = list.iter().position(|name| name.as_str() == Some(column)) else {
                return;
            };
            let old = list.remove(place);
            removed.extend([raw(old.decor().prefix()), "\n", raw(old.decor().suffix())]);
            if let Some(first) = list.get_mut(0).filter(|first| raw(first.decor().prefix()) == " ")
            {
                first.decor_mut().set_prefix("");
            }
        } else if let Item::Value(old) = std::mem::take(item) {
            let inside = old.as_array().into_iter().flat_map(|list| {
                list.iter()
                    .map(|name| raw(name.decor().prefix()))
                    .chain([raw(Some(list.trailing()))])
            });
            let all = [above.as_str()].into_iter().chain(inside).chain([raw(old.decor().suffix())]);
            removed.extend(all.flat_map(|text| [text, "\n"]));
        }
        let mut heading = raw(section.decor().prefix()).to_owned();
        let comments = removed.lines().map(str::trim).filter(|line| line.starts_with('#'));
        heading.extend(comments.flat_map(|comment| [comment, "\n"]));
        section.decor_mut().set_prefix(heading);
    }

    /// Adds a line to `[rows]` as a comment.
    pub(super) fn propose(&mut self, table: &str, condition: &str, reason: &str) {
        self.section("rows");
        self.proposals
            .push(one_line(&format!("# {}{PROPOSED}{reason}", rule_line(table, condition))));
    }

    pub(super) fn finish(self) -> Result<String, TomlError> {
        let mut text = self.document.to_string();
        if !self.proposals.is_empty() {
            let heading =
                Document::parse(&text)?.key("rows").and_then(|key| key.span()).unwrap_or_default();
            let end = text[heading.end..].find('\n').map_or(text.len(), |end| heading.end + end);
            text.insert_str(end, &format!("\n{}", self.proposals.join("\n")));
        }
        Ok(text)
    }
}

/// An entry of `[rows]`.
pub(super) fn rule_line(table: &str, condition: &str) -> String {
    format!("{} = {}", toml_edit::Key::new(table), Value::from(condition))
}

/// A name from the database must not end a comment and start an entry.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

/// TOML reads `auth.users = …` as a table inside a table, and `"auth.users" = …` as one key.
fn entry<'a>(section: &'a mut dyn TableLike, name: &str) -> Option<&'a mut Item> {
    if section.get(name).is_some_and(|item| item.is_value() && !item.is_table_like()) {
        return section.get_mut(name);
    }
    let mut parts = name.match_indices('.').map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
    let (outer, rest) =
        parts.find(|(outer, _)| section.get(outer).is_some_and(Item::is_table_like))?;
    entry(section.get_mut(outer)?.as_table_like_mut()?, rest)
}

/// Adds a name on a line of its own, followed by `comment`.
fn push_line(list: &mut Array, name: &str, comment: &str) {
    // The comment on the last line is kept after its comma, or after its name if it has none.
    let mut before = String::new();
    let count = list.len();
    if let Some(last) = list.get_mut(count.wrapping_sub(1)) {
        before += raw(last.decor().suffix());
        last.decor_mut().set_suffix("");
    }
    before += raw(Some(list.trailing()));
    if !before.contains('\n') {
        let on_one_line = list.iter_mut().filter(|name| !raw(name.decor().prefix()).contains('\n'));
        on_one_line.for_each(|name| name.decor_mut().set_prefix(NEXT_LINE));
    }
    list.push_formatted(
        Value::from(name).decorated(format!("{}{NEXT_LINE}", before.trim_end()), ""),
    );
    list.set_trailing_comma(true);
    list.set_trailing(format!("{comment}\n"));
}
