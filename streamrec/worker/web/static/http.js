// Calling the worker, and asking for its token when it wants one.

import { $ } from "./dom.js";

const PATIENCE_MS = 90_000; // a clip's analysis may take a while
let asking = null;

function askForToken() {
  $("refusal").textContent = sessionStorage.token ? "That token was refused." : "";
  $("token").value = "";
  $("login").showModal();
  return new Promise((resolve) => {
    $("login").onclose = () => {
      sessionStorage.token = $("token").value.trim();
      asking = null;
      resolve();
    };
  });
}

/** GET a path or, given a body, POST it. Return the JSON, or throw the worker's own words. */
export async function call(path, body, patience = PATIENCE_MS) {
  const token = sessionStorage.token;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const options = { headers, signal: AbortSignal.timeout(patience) };
  if (body !== undefined) {
    headers["Content-Type"] = "application/json";
    Object.assign(options, { method: "POST", body: JSON.stringify(body) });
  }
  const response = await fetch(path, options).catch(() => {
    throw new Error("The worker doesn't answer");
  });
  if (response.status === 401) {
    if (token === sessionStorage.token) await (asking ??= askForToken());
    return call(path, body, patience);
  }
  const result = await response.json().catch(() => null);
  if (response.ok) return result;
  const message = result?.error?.message ?? result?.error ?? response.statusText;
  throw Object.assign(new Error(message), { status: response.status });
}
