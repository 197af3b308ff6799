// An identity provider on loopback, and a user who signs in to it as a browser would.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

export const SCOPE = "desk:read";
const TENANT_OF = { ann: 1, bob: 2 };

export async function newKey(kid, alg = "RS256") {
  const { privateKey } = await generateKeyPair(alg, { extractable: true });
  return { ...(await exportJWK(privateKey)), kid, alg, use: "sig" };
}

export class Issuer {
  port = 0;
  keyFetches = 0;

  get url() {
    return `https://127.0.0.1:${this.port}`;
  }

  // It signs with the first key, and publishes them all. It keeps its port between starts.
  async start(keys) {
    const tls = { key: readFileSync("tls.key"), cert: readFileSync("tls.pem") };
    this.server = createServer(tls).listen(this.port, "127.0.0.1");
    await once(this.server, "listening");
    this.port = this.server.address().port;
    const provider = new Provider(this.url, {
      jwks: { keys },
      scopes: ["openid", SCOPE],
      features: {
        registration: { enabled: true },
        resourceIndicators: {
          enabled: true,
          getResourceServerInfo: (_, audience) => ({ audience, scope: SCOPE, accessTokenFormat: "jwt" }),
        },
      },
      extraTokenClaims: (_, token) => ({ org: { id: TENANT_OF[token.accountId] } }),
    });
    const answer = provider.callback();
    this.server.on("request", (request, response) => {
      this.keyFetches += request.url === "/jwks";
      response.setHeader("connection", "close");
      answer(request, response);
    });
  }

  stop() {
    this.server.close();
    this.server.closeAllConnections();
  }
}

// What the SDK's client asks of its application. It is told nothing about the provider.
export class User {
  redirectUrl = "http://127.0.0.1/never-fetched";
  clientMetadata = { redirect_uris: [this.redirectUrl], token_endpoint_auth_method: "none" };

  constructor(login) {
    this.login = login;
  }

  clientInformation = () => this.client;
  saveClientInformation = (client) => void (this.client = client);
  tokens = () => this.granted;
  saveTokens = (granted) => void (this.granted = granted);
  codeVerifier = () => this.verifier;
  saveCodeVerifier = (verifier) => void (this.verifier = verifier);

  // Fills in the login and consent forms, and keeps the code that comes back.
  async redirectToAuthorization(url) {
    const cookies = new Map();
    let form;
    while (!url.href.startsWith(this.redirectUrl)) {
      const headers = { cookie: [...cookies.values()].join("; ") };
      const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
      for (const cookie of response.headers.getSetCookie()) {
        cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
      }
      const page = await response.text();
      const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
      const next = response.headers.get("location");
      if (!prompt && !next) throw new Error(`the provider says: ${page}`);
      form = prompt && new URLSearchParams({ prompt, login: this.login, password: "any" });
      url = new URL(next ?? url, url);
    }
    this.code = url.searchParams.get("code");
    if (!this.code) throw new Error(`no code in ${url}`);
  }
}
