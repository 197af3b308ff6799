//! What a policy comes to on PostgreSQL, where a table's data can also be in its relatives and copies.

use std::collections::{BTreeMap, HashMap, HashSet};

use blastradius_policy::{Condition, Policy, Reason, Resolved, ResolvedTable, Visibility};

use super::naming::digest;
use crate::failure::listed;
use crate::schema::{Relation, schema_of};

const IN_RELATIVE: &str = "a table that it inherits from, a child or a partition is restricted";
const ROW_SECURITY: &str = "its row security does not hold behind a view. Give it a condition in \
    [rows], or \"true\" to show every row";
const NEEDS_HIDDEN: &str = "it reads something that is hidden";
const STORES_HIDDEN: &str = "it may hold a copy of something that is restricted";

/// The relations of the application, each with what is offered of it.
pub(crate) struct Offers {
    pub(super) relations: Vec<Relation>,
    /// In the same order. Only this file hides more of it.
    pub(super) resolved: Resolved,
    /// The places of the relations, with each view after those that it reads.
    pub(super) order: Vec<usize>,
    places: HashMap<u32, usize>,
    /// By reason, what is hidden although the policy shows it.
    withheld: BTreeMap<&'static str, Vec<String>>,
}

impl Offers {
    pub(crate) fn new(
        relations: Vec<Relation>,
        policy: &Policy,
    ) -> Result<Self, blastradius_policy::Error> {
        let resolved = policy.enforce(&schema_of(&relations))?;
        let places = relations.iter().enumerate().map(|(place, one)| (one.oid, place)).collect();
        let withheld = BTreeMap::new();
        let mut offers = Self { relations, resolved, order: Vec::new(), places, withheld };
        if policy.restricts_reads() {
            offers.follow_inheritance(policy);
            offers.respect_row_security(policy);
            offers.follow_views();
        }
        Ok(offers)
    }

    /// What a server says on standard error.
    pub(super) fn notices(&self) -> Vec<String> {
        let say = |(reason, names): (_, &Vec<_>)| {
            format!("{} is hidden, since {reason}", listed(names, 10))
        };
        let undecided = self.resolved.undecided_notice(&schema_of(&self.relations));
        self.withheld.iter().map(say).chain(undecided).collect()
    }

    pub(super) fn at(&self, place: usize) -> (&Relation, &ResolvedTable) {
        (&self.relations[place], &self.resolved.tables[place])
    }

    /// A digest of all that decides the rows of its view.
    pub(super) fn rows_digest(&self, place: usize) -> String {
        let (relation, table) = self.at(place);
        let definition = relation.definition.as_deref().unwrap_or_default();
        digest(&format!("{definition}\0{}", table.condition_sql().unwrap_or_default()))
    }

    /// The same for its view for writes.
    pub(super) fn writes_digest(&self, place: usize) -> String {
        let (relation, table) = self.at(place);
        let keys = table.references.iter().map(|link| link.allows_sql("row"));
        let own = [relation.primary_key().join(","), self.rows_digest(place)];
        digest(&keys.chain(own).collect::<Vec<_>>().join("\0"))
    }

    /// A parent shows its children's rows, and a child holds some of its parent's.
    fn follow_inheritance(&mut self, policy: &Policy) {
        let given = self.resolved.tables.clone();
        let masked: HashSet<_> = policy.masks.iter().map(|m| m.name.to_ascii_lowercase()).collect();
        for child in 0..given.len() {
            for ancestor in self.ancestors(child) {
                // A partition counts as hidden, so its own masks are not among its reasons.
                let Relation { namespace, name, is_partition, .. } = &self.relations[child];
                let tables = [name.clone(), format!("{namespace}.{name}")];
                let is_partition = *is_partition;
                for column in given[ancestor].columns.iter().filter(|_| is_partition) {
                    let names = tables.iter().map(|table| format!("{table}.{}", column.name));
                    if column.visibility == Visibility::Shown
                        && names
                            .map(|name| name.to_ascii_lowercase())
                            .any(|name| masked.contains(&name))
                    {
                        self.hide(ancestor, Some(&column.name), IN_RELATIVE);
                    }
                }
                for (from, to) in [(child, ancestor), (ancestor, child)] {
                    let is_meant = |reason| {
                        matches!(
                            reason,
                            Reason::NeverRead { .. } | Reason::Mask { .. } | Reason::Undecided
                        )
                    };
                    let restricted = given[from].columns.iter().filter(|one| is_meant(one.reason));
                    for column in restricted {
                        if given[to].visibility(&column.name) != column.visibility {
                            self.hide(to, Some(&column.name), IN_RELATIVE);
                        }
                    }
                }
                match (&given[child].condition, &given[ancestor].condition) {
                    (Some(Condition::Own(a)), Some(Condition::Own(b)))
                        if a.condition == b.condition => {}
                    (Some(Condition::Own(_)), _) | (Some(_), None) => {
                        self.hide(ancestor, None, IN_RELATIVE);
                    }
                    (None, Some(_)) => self.hide(child, None, IN_RELATIVE),
                    _ => {}
                }
            }
        }
    }

    fn ancestors(&self, place: usize) -> Vec<usize> {
        let parents = self.relations[place].parents.iter().filter_map(|oid| self.places.get(oid));
        parents.flat_map(|parent| self.ancestors(*parent).into_iter().chain([*parent])).collect()
    }

    /// A view has its owner's rights, which row security seldom limits.
    fn respect_row_security(&mut self, policy: &Policy) {
        let waivers: Vec<_> = policy.rows.iter().filter(|rule| rule.permits_all()).collect();
        for place in 0..self.relations.len() {
            let (relation, table) = self.at(place);
            if !relation.has_row_security || table.condition.is_some() {
                continue;
            }
            let names = ["*", &relation.name, &format!("{}.{}", relation.namespace, relation.name)];
            if !waivers.iter().any(|rule| names.iter().any(|n| n.eq_ignore_ascii_case(&rule.table)))
            {
                self.hide(place, None, ROW_SECURITY);
            }
        }
    }

    /// A view is made again over the views of its tables. A materialized one cannot be.
    fn follow_views(&mut self) {
        let mut taints = vec![None; self.relations.len()];
        for place in 0..self.relations.len() {
            self.visit(place, &mut taints);
        }
    }

    /// Decides on a relation after its sources, and says what its real contents may come from.
    fn visit(&mut self, place: usize, taints: &mut [Option<Taint>]) -> Taint {
        if let Some(known) = taints[place] {
            return known;
        }
        // Views can be made to read one another in a circle.
        taints[place] = Some(Taint::Columns);
        let relation = &self.relations[place];
        let reads_whole_rows = relation.reads_whole_rows;
        let mut needs_hidden = relation.reads_the_catalog;
        let mut taint = if relation.calls_functions { Taint::Columns } else { Taint::None };
        for (oid, column) in relation.reads.clone() {
            // Such as a sequence.
            let Some(&source) = self.places.get(&oid) else {
                needs_hidden = true;
                continue;
            };
            taint = taint.max(self.visit(source, taints));
            let table = &self.resolved.tables[source];
            let visibility = column.map(|column| table.visibility(&column));
            needs_hidden |= !table.is_shown() || visibility == Some(Visibility::Hidden);
            let is_partly_shown = table.columns.iter().any(|c| c.visibility != Visibility::Shown);
            if matches!(visibility, Some(Visibility::Masked(_)))
                || reads_whole_rows && is_partly_shown
            {
                taint = Taint::Columns;
            } else if table.condition.is_some() {
                taint = taint.max(Taint::Rows);
            }
        }
        if needs_hidden {
            taint = Taint::Columns;
        }
        let has_condition = self.resolved.tables[place].condition.is_some();
        match (self.relations[place].kind, taint) {
            ('v', _) if needs_hidden => self.hide(place, None, NEEDS_HIDDEN),
            ('m', Taint::Rows) if has_condition => {}
            ('m', Taint::Rows | Taint::Columns) => self.hide(place, None, STORES_HIDDEN),
            _ => {}
        }
        self.order.push(place);
        *taints[place].insert(taint)
    }

    /// Hides one column, or all.
    fn hide(&mut self, place: usize, column: Option<&str>, reason: &'static str) {
        let table = &mut self.resolved.tables[place];
        let mut was_shown = false;
        for one in table.columns.iter_mut().filter(|one| column.is_none_or(|c| c == one.name)) {
            was_shown |= one.visibility != Visibility::Hidden;
            one.visibility = Visibility::Hidden;
        }
        if was_shown {
            let column = column.map(|name| format!(".{name}")).unwrap_or_default();
            self.withheld.entry(reason).or_default().push(format!("{}{column}", table.name));
        }
        // What is generated from it goes too.
        let generated = self.relations[place].columns.iter().filter(|one| {
            column.is_some_and(|name| one.computed_from.iter().any(|source| source == name))
        });
        for name in generated.map(|one| one.name.clone()).collect::<Vec<_>>() {
            self.hide(place, Some(&name), reason);
        }
    }
}

/// What restricted data the contents of a view may come from, when its owner reads it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Taint {
    None,
    Rows,
    Columns,
}
