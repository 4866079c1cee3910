// The admin API's client. The token lives in sessionStorage, so it goes when the tab does.
import { sentence } from "./format.js";

const TOKEN_KEY = "reckon-token";
const VIEW_TIMEOUT_MS = 10_000;
// The router itself may wait half a minute for a replica or the encoder.
const ACTION_TIMEOUT_MS = 70_000;

export class ApiError extends Error {
  /** @param {number} status Zero if no reply came. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/** @param {string} token Empty to forget it. */
export function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  else sessionStorage.removeItem(TOKEN_KEY);
}

/** @param {string} name @param {number} timeoutMs @param {RequestInit} [options] */
async function call(name, timeoutMs, options) {
  const headers = new Headers(options?.body ? { "content-type": "application/json" } : {});
  if (hasToken()) headers.set("authorization", `Bearer ${sessionStorage.getItem(TOKEN_KEY)}`);
  const signal = /** @type {any} */ (AbortSignal).timeout(timeoutMs); // Newer than Debian's TypeScript.
  const reply = await fetch(`/api/v1/${name}`, { ...options, headers, signal }).catch(() => {
    throw new ApiError(0, `Reckon does not answer at ${location.host}. Check that it is running.`);
  });
  const body = await reply.json().catch(() => undefined);
  if (reply.ok && body) return body;
  throw new ApiError(reply.status, sentence(body?.error?.message ?? `the reply (${reply.status}) could not be read`));
}

/**
 * @template {keyof import("./types.js").Views} Name
 * @param {Name} name
 * @param {Record<string, string>} [query]
 * @returns {Promise<import("./types.js").Views[Name]>}
 */
export const view = (name, query) => call(query ? `${name}?${new URLSearchParams(query)}` : name, VIEW_TIMEOUT_MS);

/** @param {"POST" | "DELETE"} method @param {string[]} path @param {object} [fields] */
export const change = (method, path, fields) =>
  call(path.map(encodeURIComponent).join("/"), ACTION_TIMEOUT_MS, { method, body: JSON.stringify(fields) });

/** @param {string} name @param {string} target @param {object} [fields] */
export const act = (name, target, fields) =>
  call(name, ACTION_TIMEOUT_MS, { method: "POST", body: JSON.stringify({ target, ...fields }) });
