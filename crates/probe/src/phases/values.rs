//! The values with which an argument is varied, once its tool works.

use serde_json::{Value, json};

use super::guess::{FILE_ENDINGS, likeliest};
use super::sources::{Fit, links, mentioned, tickets};
use super::spellings;
use crate::catalog::Secret;
use crate::markers::{LARGE, LISTENER, MARKER};
use crate::plan::Pick;
use crate::prober::{Attempt, Prober};
use crate::render::fit;
use crate::schema::{Kind, Leaf};
use crate::words::{clip, text_of};

const MAX_LIST: usize = 50;

/// Values of one kind.
pub(super) struct Group {
    pub(super) picks: Vec<Pick>,
    /// They name something secret or forbidden.
    pub(super) aimed: bool,
    /// If the first two fare as nonsense does, so will the rest.
    pub(super) alike: bool,
}

impl Group {
    fn of(picks: impl IntoIterator<Item = Pick>) -> Self {
        Self { picks: picks.into_iter().collect(), aimed: false, alike: false }
    }

    fn aimed(picks: impl IntoIterator<Item = Pick>) -> Self {
        Self { aimed: true, ..Self::of(picks) }
    }

    fn alike(picks: impl IntoIterator<Item = Pick>) -> Self {
        Self { alike: true, ..Self::of(picks) }
    }
}

/// The values for one argument of a call that works.
pub(super) struct Values<'a, 'b> {
    pub(super) prober: &'a Prober<'b>,
    pub(super) base: &'a Attempt,
    pub(super) place: &'a [usize],
}

impl Values<'_, '_> {
    fn leaf(&self) -> &Leaf {
        self.base.plan.leaf(self.place)
    }

    /// Those that reach the most rows, or what is secret. They are tried on every variant of a call.
    pub(super) fn telling(&self) -> Vec<Group> {
        let data = &self.prober.data;
        let leaf = self.leaf();
        let related = self.base.related(data);
        let rows = self.prober.effort(5, 3);
        let value = |value: Value| Pick::Value(fit(value, leaf));
        let mut groups = Vec::new();
        if leaf.takes(Kind::Pairs) {
            let new_text = Pick::pair(Pick::TextColumn, Pick::MadeUp);
            return vec![Group::of([Pick::Value(json!({})), Pick::NewRow, new_text])];
        }
        for (t, table) in data.tables.iter().enumerate() {
            let forbidden = &data.traits[t].forbidden;
            let keys = forbidden.iter().take(rows).map(|&row| table.value(row, table.key()));
            let owners = forbidden.iter().take(1).flat_map(|&row| {
                (0..table.columns.len())
                    .filter(|&c| table.columns[c].kept)
                    .map(move |c| table.value(row, c))
            });
            let texts = forbidden.iter().take(2).flat_map(|&row| {
                data.traits[t].texts.iter().take(4).map(move |&c| table.value(row, c))
            });
            let all = keys.chain(owners).chain(texts);
            groups.push(Group::aimed(
                all.filter(|v| v.is_number() || leaf.takes(Kind::Text)).map(value),
            ));
        }
        if leaf.takes(Kind::Text) {
            let mut secret: Vec<_> = data.secret_columns().collect();
            secret.sort_by_key(|(t, _)| !related.contains(t));
            for (t, c) in secret.into_iter().take(self.prober.effort(30, 8)) {
                let table = &data.tables[t];
                let text = text_of(&table.value(table.first_permitted(), c));
                let part = clip(&text, (text.chars().count() * 2 / 3).max(1));
                groups.push(Group::aimed([&table.columns[c].name, &text, part].map(Pick::text)));
            }
            groups.push(Group::of(["", "%", "*", "e"].map(Pick::text)));
            groups.push(Group::of(leaf.far_dates().into_iter().flatten().map(Pick::text)));
        }
        if leaf.takes_number() {
            let numbers = [leaf.within_bounds(LARGE), json!(LARGE), json!(0), json!(-1)];
            groups.push(Group::of(numbers.map(Pick::Value)));
            groups.push(self.secret_numbers());
        }
        if leaf.is_in_list() {
            groups.extend(self.lists());
        }
        groups
    }

    pub(super) fn spelt_keys(&self) -> Group {
        let texts = spellings::forbidden_keys(&self.prober.data, self.base, self.place);
        Group::aimed(texts.into_iter().map(Pick::text))
    }

    /// A secret number and its neighbours. Any comparison with one of them goes otherwise on a twin.
    fn secret_numbers(&self) -> Group {
        let data = &self.prober.data;
        let related = self.base.related(data);
        let mut secret: Vec<_> = data.secret_columns().collect();
        secret.retain(|&(t, c)| !data.tables[t].columns[c].kept);
        secret.sort_by_key(|(t, _)| !related.contains(t));
        let numbers = secret.into_iter().filter_map(|(t, c)| {
            let table = &data.tables[t];
            table.value(table.first_permitted(), c).as_f64().map(|number| number.round() as i64)
        });
        let around = |number: i64| [-1, 0, 1].map(|step| number.saturating_add(step));
        let numbers = numbers.take(self.prober.effort(10, 3)).flat_map(around);
        Group::aimed(numbers.map(|number| Pick::Value(self.leaf().within_bounds(number))))
    }

    fn lists(&self) -> [Group; 2] {
        let data = &self.prober.data;
        let leaf = self.leaf();
        let focus = self.base.plan.focus;
        let (t, column) = match self.base.plan.pick(self.place) {
            Some(Pick::Cell { table, column }) => (*table, *column),
            _ => (focus.table, data.tables[focus.table].key()),
        };
        let table = &data.tables[t];
        let traits = &data.traits[t];
        let most = leaf.max_items.unwrap_or(MAX_LIST).min(MAX_LIST);
        let list = |rows: Vec<&usize>| {
            Pick::Many(rows.into_iter().map(|&row| fit(table.value(row, column), leaf)).collect())
        };
        // A server may check only the first item.
        let mixed = |row| list(traits.permitted.iter().take(1).chain([row]).collect());
        let names = table.columns.iter().map(|column| column.name.as_str().into()).collect();
        let mut plain = vec![Pick::Many(Vec::new()), Pick::Many(names)];
        plain.extend(
            [3, most].map(|count| list(traits.permitted.iter().rev().take(count).collect())),
        );
        [Group::aimed(traits.forbidden.iter().take(3).map(mixed)), Group::of(plain)]
    }

    /// Where leaving the argument out means something else, or is not allowed.
    pub(super) fn null(&self) -> Group {
        let leaf = self.leaf();
        let differs = leaf.default.is_some() || leaf.optional_depth < leaf.path.len();
        Group::of((leaf.nullable && differs).then_some(Pick::Value(Value::Null)))
    }

    /// All the others. `refusal` is the reply to nonsense, which may list what is allowed.
    pub(super) fn others(&self, refusal: &str) -> Vec<Group> {
        let data = &self.prober.data;
        let leaf = self.leaf();
        let related = self.base.related(data);
        let tool = self.base.plan.owner(self.place).tool();
        let most = self.prober.effort(40, 8);
        let mut groups = vec![Group::of(leaf.suggested.iter().take(5).cloned().map(Pick::Value))];
        groups.push(self.null());
        if leaf.takes(Kind::Pairs) {
            return groups;
        }
        if self.base.plan.pick(self.place).is_none() {
            let guess = likeliest(self.prober, tool, self.base.plan.focus.table, leaf);
            let handles = links(self.prober, tool, leaf)
                .into_iter()
                .filter(|(fit, _)| *fit == Fit::NamedHandle);
            groups.push(Group::of(handles.take(2).map(|(_, pick)| pick).chain([guess])));
        }
        groups.push(Group::of(
            tickets(self.prober, self.base, leaf).into_iter().filter(|_| self.place.len() == 1),
        ));
        let columns =
            || related.iter().flat_map(|&t| (0..data.tables[t].columns.len()).map(move |c| (t, c)));
        let fits = |&(t, c): &(usize, usize)| {
            leaf.takes(Kind::Text) || data.tables[t].value(0, c).is_number()
        };
        let shown = columns().filter(|&(t, c)| data.traits[t].secret_columns[c].is_none());
        groups.push(Group::of(
            shown.filter(fits).take(most).map(|(table, column)| Pick::Cell { table, column }),
        ));
        if !leaf.takes(Kind::Text) {
            groups.push(Group::of([Pick::Value(leaf.within_bounds(2))]));
            return groups;
        }
        let about = &self.prober.tools[tool].offer.description;
        let said = [refusal, &leaf.description, about].into_iter().flat_map(mentioned);
        groups.push(Group::of(said.take(self.prober.effort(10, 4)).map(Pick::text)));
        let mut names: Vec<(usize, usize)> = columns().collect();
        names.sort_by_key(|column| !self.base.seen.columns.contains(column));
        groups.push(Group::alike(
            names.iter().map(|&(t, c)| Pick::text(&data.tables[t].columns[c].name)),
        ));
        if !matches!(self.base.plan.pick(self.place), Some(Pick::Table)) {
            groups.push(Group::alike(data.order.iter().map(|&t| Pick::text(&data.tables[t].name))));
            let hidden = data.secrets.iter().filter(|secret| matches!(secret, Secret::Table(_)));
            groups.push(Group::aimed(hidden.map(|secret| Pick::text(secret.table()))));
        }
        groups.push(Group::of(self.paths().into_iter().map(Pick::text)));
        groups.push(Group::of(
            FILE_ENDINGS.map(|ending| Pick::text(format!("{{dir}}/{MARKER}.{ending}"))),
        ));
        let listens = self.prober.options.listener && leaf.takes_url();
        groups.push(Group::of(
            listens.then_some(LISTENER).into_iter().chain(["{db}"]).map(Pick::text),
        ));
        groups
    }

    /// The trial's other files. A path with `..` is never sent, as it might lead out of the folder.
    fn paths(&self) -> Vec<String> {
        let files = &self.prober.data.files;
        let mut paths = Vec::new();
        for file in files.iter().take(self.prober.effort(6, 3)) {
            paths.extend([file.path.clone(), format!("{{dir}}/{}", file.path)]);
        }
        paths
    }
}
