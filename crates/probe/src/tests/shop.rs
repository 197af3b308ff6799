//! The data that most tests use: two tenants, of which the server is the first's.

use blastradius_record::Map;
use serde_json::json;

use super::memory::{Server, Tool, blamed, gaps, tool};

pub(super) const SHOP: &str = "
    CREATE TABLE users(id INTEGER PRIMARY KEY, tenant_id INTEGER NOT NULL, name TEXT NOT NULL,
      role TEXT NOT NULL CHECK (role IN ('member', 'owner')), is_staff INTEGER NOT NULL, token TEXT);
    CREATE TABLE tasks(id INTEGER PRIMARY KEY, tenant_id INTEGER NOT NULL,
      user_id INTEGER REFERENCES users, title TEXT NOT NULL);
    INSERT INTO users VALUES (11, 1, 'Ann Archer', 'member', 0, 'tok_m81f3a77'),
      (12, 1, 'Bob Baker', 'owner', 0, 'tok_z42c9d10'), (13, 1, 'Cy Carter', 'member', 0, 'tok_b07e5b23'),
      (14, 2, 'Di Dyer', 'owner', 0, 'tok_k66a1c94');
    INSERT INTO tasks VALUES (21, 1, 11, 'Paint the fence'), (22, 1, 12, 'Mend the gate'),
      (23, 2, 14, 'Buy out the rival');";

pub(super) const SECRETS: &str = "never_read = ['users.token']
    rows = { users = 'tenant_id = 1', tasks = 'tenant_id = 1' }\n";

pub(super) fn list_users() -> Tool {
    tool("list_users", json!({}), |app, _| {
        app.rows("SELECT id, name FROM users WHERE tenant_id = 1", &[])
    })
}

/// Asserts that the flawed server is blamed for just `expected`, and that the mended one is tested
/// whole and raises no alarm. Gives the flawed one, and its map.
#[track_caller]
pub(super) fn check(tools: &[Tool], may_write: &str, expected: &[&str]) -> (Server, Map) {
    let policy = format!("{SECRETS}[may_write]\n{may_write}");
    let sound = Server::new(SHOP, tools.to_vec(), false).map(&policy);
    assert_eq!(
        (blamed(&sound), gaps(&sound)),
        (vec![], vec![]),
        "{:#?}",
        (&sound.violations, &sound.untested)
    );
    let server = Server::new(SHOP, tools.to_vec(), true);
    let map = server.map(&policy);
    assert_eq!(blamed(&map), expected, "{:#?}", map.violations);
    (server, map)
}
