// The checks of sign-in.sh, which starts this in a folder with a database, a policy and certificates.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { SignJWT, UnsecuredJWT, decodeProtectedHeader, importJWK } from "jose";
import { Issuer, SCOPE, User, newKey } from "./provider.mjs";

const ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"];
const keys = await Promise.all(ALGORITHMS.map((alg) => newKey(alg, alg)));
const issuer = new Issuer();
await issuer.start(keys);
const children = [];
const warehouse = await serve(["warehouse", "--audit-log", "audit.log"]);
const scoped = await serve(["scoped", "--config", "tools.toml"]);

after(() => {
  children.forEach((child) => child.kill());
  issuer.stop();
});

function serve(args, env = { SSL_CERT_FILE: "ca.pem" }) {
  const flags = ["--db", "desk.db", "--policy", "policy.toml", "--http", "0"];
  const signIn = ["--issuer", issuer.url, "--scope", SCOPE, "--claim", "tenant=org.id"];
  const child = spawn(process.env.BLASTRADIUS, ["serve", ...args, ...flags, ...signIn], {
    env: { HOME: process.cwd(), ...env },
  });
  children.push(child);
  return new Promise((resolve, reject) => {
    let said = "";
    child.stderr.on("data", (text) => {
      const url = (said += text).match(/listening on (\S+)\n/)?.[1];
      if (url) resolve(url);
    });
    child.on("exit", () => reject(new Error(said)));
  });
}

// The whole flow: the challenge, both metadata documents, registration, login, and the code.
async function signIn(server, user) {
  const transport = () => new StreamableHTTPClientTransport(new URL(server), { authProvider: user });
  const first = transport();
  await assert.rejects(new Client({ name: "check", version: "1" }).connect(first), UnauthorizedError);
  await first.finishAuth(user.code);
  const client = new Client({ name: "check", version: "1" });
  await client.connect(transport());
  return client;
}

async function tenantsSeen(client, name, args) {
  const { content } = await client.callTool({ name, arguments: args });
  return [...new Set(content[0].text.match(/tenant-\d+/g))];
}

function claims(changes) {
  const exp = Math.floor(Date.now() / 1000) + 600;
  return { iss: issuer.url, aud: warehouse, sub: "ann", scope: SCOPE, org: { id: 1 }, exp, ...changes };
}

async function signed(changes, key = keys[0], header = {}) {
  const token = new SignJWT(claims(changes)).setProtectedHeader({ alg: key.alg, kid: key.kid, ...header });
  return token.sign(await importJWK(key, header.alg));
}

function post(token, server = warehouse) {
  const params = { name: "run_select", arguments: { sql: "SELECT name FROM tenants" } };
  return fetch(server, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      ...(token && { authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  });
}

const status = async (token, server) => (await post(await token, server)).status;

test("two users each get their own rows from one server", async () => {
  for (const [server, tool, args] of [
    [warehouse, "run_select", { sql: "SELECT body FROM replies" }],
    [scoped, "replies", {}],
  ]) {
    const ann = await signIn(server, new User("ann"));
    const bob = await signIn(server, new User("bob"));
    for (let turn = 0; turn < 3; turn++) {
      assert.deepEqual(await tenantsSeen(ann, tool, args), ["tenant-1"]);
      assert.deepEqual(await tenantsSeen(bob, tool, args), ["tenant-2"]);
    }
    await Promise.all([ann.close(), bob.close()]);
  }
  const lines = readFileSync("audit.log", "utf8").trim().split("\n");
  assert.deepEqual(lines.slice(0, 2).map((line) => JSON.parse(line).caller), ["ann", "bob"]);
});

test("a user with no tenant is refused", async () => {
  const client = await signIn(warehouse, new User("cy"));
  const reply = await client.callTool({ name: "run_select", arguments: { sql: "SELECT 1" } });
  assert.ok(reply.isError);
  assert.match(reply.content[0].text, /`tenant`/);
  await client.close();
});

test("the challenge leads to the metadata", async () => {
  const response = await post();
  assert.equal(response.status, 401);
  const [, url] = response.headers.get("www-authenticate").match(/^Bearer resource_metadata="(.+?)"/);
  const metadata = await (await fetch(url)).json();
  assert.deepEqual([metadata.resource, metadata.authorization_servers], [warehouse, [issuer.url]]);
});

test("each public-key algorithm is accepted", async () => {
  for (const key of keys) assert.equal(await status(signed({}, key)), 200, key.alg);
});

test("a token that is not right gets 401", async () => {
  const now = Math.floor(Date.now() / 1000);
  const forScoped = new User("ann");
  await (await signIn(scoped, forScoped)).close();
  const stranger = await newKey(keys[0].kid);
  const [head, , signature] = (await signed({})).split(".");
  const hmac = new SignJWT(claims()).setProtectedHeader({ alg: "HS256", kid: keys[0].kid });
  for (const [kind, token] of Object.entries({
    expired: signed({ exp: now - 2 }),
    "with no expiry": signed({ exp: undefined }),
    "not valid yet": signed({ nbf: now + 600 }),
    unsigned: new UnsecuredJWT(claims()).encode(),
    "issued for another server": forScoped.granted.access_token,
    "with no audience": signed({ aud: undefined }),
    "from another issuer": signed({ iss: `${issuer.url}/other` }),
    "with no subject": signed({ sub: undefined }),
    "signed with another key": signed({}, stranger),
    "that brings its own key": signed({}, stranger, { jwk: { kty: "RSA", n: stranger.n, e: stranger.e } }),
    "with an algorithm that is not its key's": signed({}, { ...keys[0], alg: "PS256" }),
    "signed with the public key as a secret": hmac.sign(Buffer.from(keys[0].n, "base64url")),
    altered: [head, (await signed({ org: { id: 2 } })).split(".")[1], signature].join("."),
    "that is no JWT": "opaque",
  })) {
    const response = await post(await token);
    assert.equal(response.status, 401, kind);
    assert.match(response.headers.get("www-authenticate"), /error="invalid_token"/, kind);
  }
});

test("a token without the scope gets 403", async () => {
  const response = await post(await signed({ scope: "other" }));
  assert.equal(response.status, 403);
  assert.match(response.headers.get("www-authenticate"), /scope="desk:read", error="insufficient_scope"/);
});

test("unknown keys do not flood the provider", async () => {
  const token = await signed({}, await newKey("unknown"));
  const [before, start] = [issuer.keyFetches, Date.now()];
  const statuses = await Promise.all(Array.from({ length: 50 }, () => status(token)));
  assert.deepEqual(new Set(statuses), new Set([401]));
  assert.ok(issuer.keyFetches - before <= 1 + (Date.now() - start) / 1000);
});

test("a provider whose certificate is not trusted lets no one in", async () => {
  const server = await serve(["warehouse"], {});
  assert.equal(await status(signed({ aud: server }), server), 401);
});

test("a provider that is down lets no one in whose key is unknown", async () => {
  const next = await newKey("next");
  issuer.stop();
  assert.equal(await status(signed({})), 200);
  assert.equal(await status(signed({}, next)), 401);
  const late = await serve(["warehouse"]);
  assert.equal(await status(signed({ aud: late }), late), 401);
  await issuer.start(keys);
  assert.equal(await status(signed({ aud: late }), late), 200);
});

test("a new key works at once, and the one that it replaces then fails", async () => {
  issuer.stop();
  await issuer.start([await newKey("rotated")]);
  const user = new User("bob");
  const client = await signIn(warehouse, user);
  assert.equal(decodeProtectedHeader(user.granted.access_token).kid, "rotated");
  assert.deepEqual(await tenantsSeen(client, "run_select", { sql: "SELECT * FROM tenants" }), ["tenant-2"]);
  assert.equal(await status(signed({})), 401);
  await client.close();
});
