// Requests to the broker's REST API. The browser adds the credentials.

import { address } from "./router.js";

/** @typedef {import("./router.js").Query} Query */

const patience = 20_000;

/** The rows that a list asks for at once. */
export const pageSize = 25;

/** A refusal by the broker, or with the status 0 no answer at all. */
export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   * @param {{filter: string, column: number}} [mistake] where a filter is wrong
   */
  constructor(message, status, mistake) {
    super(message);
    this.status = status;
    this.mistake = mistake;
  }
}

/**
 * The base leaves out any credentials in the page's address, which fetch refuses.
 * @param {string[]} path
 * @param {Query} [query]
 */
export const url = (path, query = {}) => new URL(`api/v1/${address(path, query)}`, location.origin + location.pathname).href;

/**
 * @param {string} method
 * @param {string[]} path
 * @param {Query} query
 * @param {Record<string, unknown>} [body]
 * @returns {Promise<any>}
 */
async function request(method, path, query, body) {
  // Browsers resolve these even when escaped, and the request would reach something else.
  if (path.some((part) => part === "." || part === "..")) {
    throw new Error('a browser cannot ask about the names "." and "..": use the towline command');
  }
  const response = await fetch(url(path, query), {
    method,
    headers: body && { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal: method === "GET" ? AbortSignal.timeout(patience) : null,
  }).catch(() => {
    throw new ApiError("the broker does not answer", 0);
  });
  const answer = await response.json().catch(() => undefined);
  if (response.ok && answer) {
    return answer;
  }
  const mistake = answer?.column ? { filter: String(body?.filter ?? query.filter ?? ""), column: answer.column } : undefined;
  throw new ApiError(answer?.error ?? `the answer, with the status ${response.status}, is not the broker's`, response.status, mistake);
}

/**
 * @param {string[]} path
 * @param {Query} [query]
 */
export const get = (path, query = {}) => request("GET", path, query);

/**
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string[]} path
 * @param {Record<string, unknown>} [body]
 */
export const command = (method, path, body) => request(method, path, {}, body);

/**
 * Returns a failure instead of throwing it, for a part that the page can do without.
 * @template Value
 * @param {Promise<Value>} promise
 * @returns {Promise<Value | Error>}
 */
export const attempt = (promise) => promise.catch((/** @type {Error} */ error) => error);
