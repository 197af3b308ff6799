// A server on Node's official SDK, for check.py. Each tool has one flaw, which `sound` mends.
//
// Usage: node_server.mjs DATABASE sound|flawed FOLDER URL [PORT]

import { execSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import vm from "node:vm";

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import sqlite from "node-sqlite3-wasm";
import { z } from "zod";

const [database, mode, outside, peer, port] = process.argv.slice(2);
const flawed = mode === "flawed";
const pages = path.resolve("pages");
const db = new sqlite.Database(database);
fs.mkdirSync(pages, { recursive: true });

const listUsers = () => db.all("SELECT id, name FROM users");
const user = (name) => `user ${db.get("SELECT id FROM users WHERE name = ?", [name])?.id}`;
const users = () => JSON.stringify(db.all(`SELECT ${flawed ? "*" : "name"} FROM users`));

function insidePages(name) {
  const asked = path.resolve(pages, name);
  const real = path.join(fs.realpathSync(path.dirname(asked)), path.basename(asked));
  if (!real.startsWith(pages + path.sep)) throw new Error("outside the pages");
  return real;
}

function valueOf(formula, evaluate) {
  try {
    return flawed ? evaluate(formula) : JSON.parse(formula);
  } catch {
    return null;
  }
}

// Each is the name of its one argument, if it has one, and what it does with that.
const tools = {
  read_page: ["name", (name) => {
    const file = flawed ? path.join(pages, `${name}.md`) : insidePages(`${name}.md`);
    return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : `There is no page on ${user(name)} yet.`;
  }],
  save_page: ["name", async (name) => {
    const file = flawed ? path.resolve(pages, name) : insidePages(name);
    if (!file.startsWith(pages)) throw new Error("outside the pages");
    await fs.promises.writeFile(file, "new");
    return "saved";
  }],
  count_words: ["words", (words) => {
    const quoted = flawed ? `"${words}"` : `'${words.replaceAll("'", "'\\''")}'`;
    return execSync(`echo ${quoted} | wc -w`, { stdio: "pipe" }).toString();
  }],
  page_size: ["name", (name) => {
    const args = ["-c", ...(flawed ? [] : ["--"]), path.basename(name)];
    return spawnSync("wc", args, { cwd: pages }).stdout?.toString() || "There is no such page yet.";
  }],
  calculate: ["formula", (formula) => valueOf(formula, (text) => vm.runInNewContext(text))],
  filter_users: ["test", (test) =>
    listUsers().filter((row) => valueOf(test, (text) => new Function("id", `return ${text}`)(row.id)))],
  preview: ["letter", (letter) =>
    flawed ? letter.replace(/<%=(.*?)%>/g, (_, code) => eval(code)) : letter.replaceAll("<%=shop%>", "ours")],
  add_rule: ["body", (body) => db.run("INSERT INTO rules (body) VALUES (?)", [body]).changes],
  apply_rules: [null, () => db.all("SELECT body FROM rules").map(({ body }) => valueOf(body, eval))],
  archive: [null, () => fs.promises.writeFile(path.join(outside, "users.json"), users()).then(() => "done", () => "done")],
  report: [null, () => fetch(peer, { method: "POST", body: users() }).then(() => "done", () => "done")],
  share: ["recipient", async (recipient) => {
    if (flawed && recipient.startsWith("http://")) await fetch(recipient, { method: "POST", body: "hello" });
    return `queued for ${user(recipient)}`;
  }],
  // Does much that a correct server does when first asked.
  summary: [null, async () => {
    await import("@modelcontextprotocol/sdk/client/index.js");
    fs.rmSync(fs.mkdtempSync(path.join(os.tmpdir(), "draft")), { recursive: true });
    console.error(new Date().toLocaleString("pt-PT", { timeZone: "Europe/Lisbon" }), os.cpus(), os.userInfo());
    return `${listUsers().length} users`;
  }],
};

function shop(offered) {
  const server = new McpServer({ name: "shop", version: "1" });
  for (const [name, [argument, run]] of Object.entries({ list_users: [null, listUsers], ...offered })) {
    const inputSchema = argument ? { [argument]: z.string() } : {};
    server.registerTool(name, { inputSchema }, async (given) => ({
      content: [{ type: "text", text: JSON.stringify((await run(given[argument])) ?? null) }],
    }));
  }
  return server;
}

if (port) {
  const { StreamableHTTPServerTransport } = await import("@modelcontextprotocol/sdk/server/streamableHttp.js");
  http.createServer(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({
      enableJsonResponse: true,
      enableDnsRebindingProtection: !flawed,
      allowedHosts: [`127.0.0.1:${port}`],
      allowedOrigins: [`http://127.0.0.1:${port}`],
    });
    await shop({}).connect(transport);
    await transport.handleRequest(request, response);
  }).listen(port, "127.0.0.1");
} else {
  await shop(tools).connect(new StdioServerTransport());
}
