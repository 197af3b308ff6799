//! What there is to read: the facts behind `list_tables` and `describe_table`.

mod describe;
mod list;
mod table;

pub use self::describe::Description;
pub use self::list::Count;
pub use self::table::{Table, TableColumn};
