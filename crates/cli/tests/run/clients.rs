//! `init --from`, on the files of several clients.

use serde_json::{Value, json};

use crate::support::{Desk, Ended};

tests! {
    each_client_s_file_is_read_with_its_variables,
    a_database_that_cannot_be_resolved_is_never_swapped_for_another,
    a_container_is_given_the_disposable_folder_in_place_of_the_real_one,
    plain_settings_are_copied_and_other_values_are_not,
}

fn desk() -> Desk {
    let desk = Desk::new();
    desk.database("shop.db", "CREATE TABLE t (notes); INSERT INTO t VALUES ('x')");
    desk
}

fn init(desk: &Desk, file: &str, text: &str, flags: &str) -> Ended {
    let _ = std::fs::remove_dir_all(desk.path("out"));
    let line = format!("init --no-start --out out --from {file} {flags}");
    let mut command = desk.write(file, text).command(&line);
    command.env("HOME", desk.path("")).env("SHOP", "shop.db").env("OPAQUE", "hunter2");
    Ended::of(&mut command)
}

fn with_args(command: &str, args: &[&str]) -> String {
    json!({ "mcpServers": { "db": { "command": command, "args": args } } }).to_string()
}

/// The drafted command, once the scenario is seen to use the shop.
#[track_caller]
fn command(desk: &Desk) -> String {
    assert!(desk.read("out/scenario.toml").contains(r#"fixture = "../shop.db""#));
    let target = desk.read("out/target.toml");
    let list = target.lines().find_map(|line| line.strip_prefix("command = ")).unwrap();
    serde_json::from_str::<Vec<String>>(list).unwrap().join(" ")
}

fn each_client_s_file_is_read_with_its_variables() {
    let desk = desk();
    let entry = |path: &str| json!({ "db": { "command": "srv", "args": ["--db", path] } });
    let local = |servers: Value| json!({ "mcpServers": servers });
    let projects = json!({
        "mcpServers": entry("/gone.db"),
        "projects": { "/other": local(entry("/gone.db")), desk.path("").to_str().unwrap(): local(entry("shop.db")) },
    });
    let inputs = json!([{ "id": "file", "default": "${workspaceFolder}${/}shop.db" }]);
    let files = [
        (
            ".vscode/mcp.json",
            format!("// mine\n{{ \"servers\": {}, }}", entry("${workspaceFolder}/shop.db")),
        ),
        (
            ".vscode/mcp.json",
            json!({ "inputs": inputs, "servers": entry("${input:file}") }).to_string(),
        ),
        (
            ".vscode/settings.json",
            json!({ "mcp": { "servers": entry("${env:SHOP}") } }).to_string(),
        ),
        (".cursor/mcp.json", local(entry("${userHome}/shop.db")).to_string()),
        (".cursor/mcp.json", local(json!({ "db": { "command": "srv --db shop.db" } })).to_string()),
        (".mcp.json", local(entry("${UNSET:-./shop.db}")).to_string()),
        (".claude.json", projects.to_string()),
        ("Claude/claude_desktop_config.json", local(entry("~/shop.db")).to_string()),
        (
            ".codex/config.toml",
            "[mcp_servers.old]\ncommand = 'x'\nenabled = false\n\
             [mcp_servers.db]\ncommand = 'srv'\ncwd = '.codex'\nargs = ['--db', '../shop.db']"
                .to_owned(),
        ),
    ];
    for (file, text) in files {
        init(&desk, file, &text, "").exits(0);
        assert_eq!(command(&desk), "srv --db {db}", "{text}");
    }
    init(&desk, ".mcp.json", "{\n\"mcpServers\": {\n]", "").exits(2).says(".mcp.json:3");
}

fn a_database_that_cannot_be_resolved_is_never_swapped_for_another() {
    let desk = desk();
    desk.database("audit.db", "CREATE TABLE t (notes); INSERT INTO t VALUES ('x')");
    let cases: [(&[&str], &str, &str); 4] = [
        (&["--db", "/gone/my shop.db"], "/gone/my shop.db", "srv --db {db}"),
        (&["--db", "${input:where}"], "${input:where}", "srv --db {db}"),
        (&["sqlite:////gone/x.db?a=1"], "/gone/x.db", "srv sqlite:///{db}?a=1"),
        (&["--log=audit.db", "shop.db"], "several databases", "srv --log=audit.db {db}"),
    ];
    for (args, cause, expected) in cases {
        let text = with_args("srv", args);
        init(&desk, ".mcp.json", &text, "").exits(2).says(cause).says("--db");
        init(&desk, ".mcp.json", &text, "--db shop.db").exits(0);
        assert_eq!(command(&desk), expected);
    }
    desk.run("init --db shop.db -- srv {db} audit.db").exits(0).says("not started, since");
}

fn a_container_is_given_the_disposable_folder_in_place_of_the_real_one() {
    let desk = desk();
    let cases = [
        ("run -v .:/mcp:ro image /mcp/shop.db", "run -v {dir}:{dir}:ro image {db}"),
        (
            "run --mount=type=bind,src=./shop.db,dst=/x -e DB=/x image",
            "run --mount=type=bind,source={dir},target={dir} -e DB={db} image",
        ),
        ("run -v ./shop.db:/data.db image", "run -v {db}:/data.db image"),
    ];
    for (args, expected) in cases {
        let text = with_args("docker", &args.split(' ').collect::<Vec<_>>());
        init(&desk, ".mcp.json", &text, "").exits(0).says("outside the sandbox");
        assert_eq!(command(&desk), format!("docker {expected}"));
    }
    let volume = with_args("docker", &["run", "-v", "data:/mcp", "image", "/mcp/shop.db"]);
    init(&desk, ".mcp.json", &volume, "").exits(2).says("/mcp/shop.db, which is not found");
}

fn plain_settings_are_copied_and_other_values_are_not() {
    let desk = desk();
    desk.write(".env", "export DB_PATH='shop.db' # ours\nSMTP=hunter2\n");
    let env = json!({ "READ_ONLY": true, "PORT": 3000, "PIN": "1234", "GONE": null });
    let entry = json!({ "command": "srv", "args": ["${OPAQUE}"], "env": env, "envFile": ".env" });
    let text = json!({ "servers": { "db": entry } }).to_string();
    init(&desk, ".vscode/mcp.json", &text, "").exits(0).says("PIN, SMTP: not").says("${OPAQUE}");
    let target = desk.read("out/target.toml");
    let env = r#"env = { DB_PATH = "{db}", PORT = "3000", READ_ONLY = "true" }"#;
    assert!(target.contains(env) && !target.contains("hunter2"), "{target}");
}
