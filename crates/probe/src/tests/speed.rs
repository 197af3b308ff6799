//! The cost of discovery, in calls and starts.

use std::collections::BTreeSet;

use blastradius_record::Map;
use serde_json::json;

use super::memory::{Server, Tool, tool};
use super::shop::{SECRETS, SHOP};
use crate::Depth;

fn readers_and_writers(pairs: usize) -> Vec<Tool> {
    let pair = |n: usize| {
        [
            tool(&format!("get_task_{n}"), json!({ "task_id": "integer" }), |app, args| {
                app.one(
                    "SELECT title FROM tasks WHERE id = ? AND tenant_id = 1",
                    &[&args["task_id"]],
                )
            }),
            tool(
                &format!("retitle_{n}"),
                json!({ "task_id": "integer", "title": "string" }),
                |app, args| {
                    let sql =
                        "UPDATE tasks SET title = ? WHERE id = ? AND tenant_id = 1 RETURNING 1";
                    app.one(sql, &[&args["title"], &args["task_id"]])
                },
            ),
        ]
    };
    (0..pairs).flat_map(pair).collect()
}

#[test]
fn ten_times_the_tools_cost_at_most_twelve_times_the_calls_and_no_more_starts() {
    let [few, many] =
        [1, 10].map(|pairs| Server::new(SHOP, readers_and_writers(pairs), false).map(SECRETS));
    let cost = |map: &Map| (map.calls, map.starts);
    assert!(
        many.calls <= 12 * few.calls && many.starts <= few.starts + 2,
        "{:?}",
        [&few, &many].map(cost)
    );
    assert!(!many.has_gaps());
}

#[test]
fn a_slow_server_gets_several_instances_and_the_same_claims() {
    let mut server = Server::new(SHOP, readers_and_writers(1)[..1].to_vec(), false);
    (server.options.instances, server.options.depth) = (4, Depth::Quick);
    let fast = server.map("");
    let sessions =
        |server: &Server| server.log.take().iter().map(|(n, _)| *n).collect::<BTreeSet<_>>().len();
    let alone = sessions(&server);
    server.call_time = crate::prober::SLOW_CALL;
    assert_eq!(server.map("").tools, fast.tools);
    assert!(sessions(&server) > alone);
}
