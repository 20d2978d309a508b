// Calls to the server. Addresses are relative, so the console also works under a proxy's prefix.

/** @import { Query } from "./types.js" */

/** A refusal, in the server's words. Its status is 0 if the server said nothing. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** The token lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (/** @type {string} */ value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

/**
 * A path in which each value is one segment, whatever it holds.
 * @param {TemplateStringsArray} parts @param {string[]} values
 */
export function path(parts, ...values) {
  const dots = values.find((value) => value === "." || value === "..");
  if (dots) throw new Error(`A browser cannot put "${dots}" in an address; use the API for it.`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** The query string of the values that are set. @param {Query} query */
export function search(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return text && `?${text}`;
}

/** @param {string} route @param {RequestInit} request */
async function call(route, request) {
  const headers = new Headers(request.headers);
  if (token.get()) headers.set("authorization", `Bearer ${token.get()}`);
  const reply = await fetch(`v1/${route}`, { ...request, headers, cache: "no-store" }).catch(() => {
    throw new Problem(0, "The server does not answer. Check that it is running.");
  });
  if (reply.ok) return reply;
  // A proxy's refusal is not JSON.
  const problem = await reply.json().catch(() => ({}));
  throw new Problem(reply.status, problem.detail ?? `The server answered ${reply.status}.`);
}

/** @param {string} route @param {Query} query */
export async function get(route, query = {}) {
  return (await call(route + search(query), {})).json();
}

/** Whether there is anything at `route`. @param {string} route */
export async function exists(route) {
  try {
    await get(route);
    return true;
  } catch (error) {
    if (error instanceof Problem && error.status === 404) return false;
    throw error;
  }
}

/** The items of every page of a list. @param {string} route @param {string} list */
export async function getAll(route, list) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(route, { limit: 1000, cursor });
    items.push(...page[list]);
    cursor = page.next;
  } while (cursor);
  return items;
}

/** Sends a file as it is, and anything else as JSON. @param {string} method @param {string} route @param {object} [body] */
export async function send(method, route, body) {
  return (
    await call(route, { method, body: body instanceof File ? body : JSON.stringify(body) })
  ).json();
}

/**
 * Saves a report as CSV. A plain link could not carry the token.
 * @param {string} file @param {string} route @param {Query} query
 */
export async function download(file, route, query = {}) {
  const reply = await call(route + search(query), { headers: { accept: "text/csv" } });
  const href = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement("a"), { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
