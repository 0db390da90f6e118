// The address's fragment holds all that a page shows, so any view can be linked to.

/** @typedef {{path: string[], query: Record<string, string>}} Route */
/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/** @returns {Route} */
export function currentRoute() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { path: path.split("/").filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // typed by hand, with a bare percent sign
  }
}

/**
 * Returns a path and a query, escaped. Empty parameters are left out.
 * @param {(string | number)[]} path
 * @param {Query} query
 */
export function address(path, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "" && value !== false);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return path.map(encodeURIComponent).join("/") + (search && `?${search}`);
}

/**
 * @param {(string | number)[]} path
 * @param {Query} [query]
 */
export const href = (path, query = {}) => `#/${address(path, query)}`;

/** Returns a link to this page with some parameters changed. @param {Query} changes */
export function amended(changes) {
  const { path, query } = currentRoute();
  return href(path, { ...query, ...changes });
}

/** Goes to a link. @param {string} link */
export function go(link) {
  location.hash = link;
}

/** Changes parameters without adding to the history, as typing does. @param {Query} changes */
export function amend(changes) {
  location.replace(amended(changes));
}
