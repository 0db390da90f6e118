// Views describe elements, and render patches the document to match. An element
// that stays is never rebuilt, so focus, selection and typed text outlive a
// refresh. Strings only ever become text nodes and attribute values.

/** @typedef {Record<string, any>} Attributes */
/** @typedef {{tag: string, attributes: Attributes, children: (Tag | string)[]}} Tag */
/** @typedef {Tag | string | number | false | null | undefined | Views} View */
/** @typedef {{readonly [index: number]: View, length: number, flat: unknown}} Views an array of views, which JSDoc cannot name in its own terms */

const svgNamespace = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, Tag>} */
const rendered = new WeakMap();

/**
 * Describes an element. The attribute `key` is its identity among its siblings,
 * `style` is an object, and `onclick` and the like are functions. A field's
 * `value` is only its default: what the user has typed wins.
 * @param {string} selector a tag name and classes, as in "span.badge.warning"
 * @param {Attributes | null} [attributes]
 * @param {...View} children
 * @returns {Tag}
 */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const className = [...classes, attributes?.class].filter(Boolean).join(" ");
  return { tag, attributes: { ...attributes, class: className || undefined }, children: flatten(children) };
}

/**
 * An absent child keeps its place as empty text, so that its siblings keep theirs.
 * @param {View} view
 * @returns {(Tag | string)[]}
 */
function flatten(view) {
  if (Array.isArray(view)) {
    return view.flatMap(flatten);
  }
  return [typeof view === "number" ? String(view) : /** @type {Tag | string} */ (view || "")];
}

/**
 * Makes an element's children match a view.
 * @param {Element} parent
 * @param {View} view
 */
export function render(parent, view) {
  const wanted = flatten(view);
  const identify = identifier();
  const identifyOld = identifier();
  const spare = new Map([...parent.childNodes].map((node) => [identifyOld(rendered.get(node) ?? ""), node]));
  const nodes = wanted.map((child) => {
    const identity = identify(child);
    const node = spare.get(identity) ?? create(parent, child);
    spare.delete(identity);
    patch(node, child);
    return node;
  });
  spare.forEach((node) => node.remove());
  arrange(parent, nodes);
}

/** Returns a function that names siblings in turn: by key, or else by kind and count. */
function identifier() {
  /** @type {Map<string, number>} */
  const counts = new Map();
  return (/** @type {Tag | string} */ child) => {
    const kind = typeof child === "string" ? "" : `${child.tag} ${child.attributes.key ?? `.${child.attributes.class?.split(" ")[0]}`}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return `${counts.get(kind)} ${kind}`;
  };
}

/**
 * @param {Element} parent
 * @param {Tag | string} child
 * @returns {ChildNode}
 */
function create(parent, child) {
  if (typeof child === "string") {
    return document.createTextNode("");
  }
  const drawn = child.tag === "svg" || parent.namespaceURI === svgNamespace;
  return drawn ? document.createElementNS(svgNamespace, child.tag) : document.createElement(child.tag);
}

/**
 * @param {ChildNode} node
 * @param {Tag | string} child
 */
function patch(node, child) {
  if (typeof child === "string") {
    if (node.nodeValue !== child) {
      node.nodeValue = child;
    }
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  const before = rendered.get(node)?.attributes ?? {};
  for (const name of Object.keys({ ...before, ...child.attributes })) {
    if (name !== "key" && before[name] !== child.attributes[name]) {
      assign(element, name, child.attributes[name]);
    }
  }
  rendered.set(node, child);
  render(element, child.children);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {any} value
 */
function assign(element, name, value) {
  if (name.startsWith("on")) {
    Reflect.set(element, name, value ?? null);
  } else if (name === "style") {
    // The content security policy allows styles by property, not by attribute.
    Object.assign(element.style, value);
  } else if (value === undefined || value === null || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : value);
  }
  // A new default, as after the Back button, replaces the text of a field that is not in use.
  if (name === "value" && element.matches("input, textarea") && element !== document.activeElement) {
    Reflect.set(element, name, value ?? "");
  }
}

/**
 * Puts nodes in order. Moving one would blur it, so the others move around the focused one.
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(document.activeElement)) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

/**
 * Returns a submit handler that passes on the form's fields.
 * @param {(fields: Record<string, string>) => unknown} use
 */
export function submitted(use) {
  return (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const form = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget));
    use(Object.fromEntries([...form].map(([name, value]) => [name, String(value)])));
  };
}
