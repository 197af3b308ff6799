//! What the names of tables and columns say.

/// A name's words, in lower case: `createdAt` and `CREATED_AT` both give `created` and `at`.
pub(super) struct Words(Vec<String>);

impl Words {
    pub(super) fn of(name: &str) -> Self {
        let mut words = vec![String::new()];
        let mut after_small = false;
        for letter in name.chars() {
            if !letter.is_alphanumeric() || after_small && letter.is_uppercase() {
                words.push(String::new());
            }
            after_small = letter.is_lowercase();
            if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
                word.extend(letter.to_lowercase());
            }
        }
        words.retain(|word| !word.is_empty());
        Self(words)
    }

    pub(super) fn all(&self) -> &[String] {
        &self.0
    }

    /// Whether any word is in `list`, whose words are parted by spaces.
    pub(super) fn has(&self, list: &str) -> bool {
        list.split(' ').any(|sought| self.0.iter().any(|word| word == sought))
    }

    pub(super) fn ends_in(&self, list: &str) -> bool {
        self.0.last().is_some_and(|last| list.split(' ').any(|sought| last == sought))
    }

    /// Applications pass over a row in which such a column is set.
    pub(super) fn retires_row(&self) -> bool {
        self.has(
            "deleted archived revoked disabled removed discarded banned suspended blocked hidden \
             locked cancelled canceled deactivated expired trashed",
        )
    }
}

/// A table's name without its schema.
pub(super) fn bare(table: &str) -> &str {
    table.rsplit('.').next().unwrap_or(table).trim_matches('"')
}

/// Whether a migration tool keeps its history in a table of this name.
pub fn is_migration_history(table: &str) -> bool {
    const OTHERS: &str = "alembicversion arinternalmetadata atlasschemarevisions aerich \
        databasechangelog databasechangeloglock dbmaintainscripts flywayschemahistory \
        goosedbversion migrateversion pgmigrations schemainfo schemaversion schemaversions \
        sequelizemeta sequelizedata typeormmetadata versioninfo yoyolock yoyolog yoyoversion";
    let words = Words::of(bare(table));
    let joined = words.all().concat();
    let about_history = words.ends_in("migration migrations lock history versions log");
    about_history && joined.contains("migration") || OTHERS.split(' ').any(|name| name == joined)
}

/// What a noun may be in the singular.
pub(super) fn singulars(noun: &str) -> Vec<String> {
    let endings = [("", ""), ("s", ""), ("es", ""), ("ies", "y"), ("people", "person")];
    endings
        .iter()
        .filter_map(|(end, new)| Some(format!("{}{new}", noun.strip_suffix(end)?)))
        .collect()
}
