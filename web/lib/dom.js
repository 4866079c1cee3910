// Builds and updates elements. A string only ever becomes a text node, so no data is read as markup.

/** @typedef {Node | string | false | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Child[]} children @returns {Node[]} */
const nodesOf = (children) =>
  children.flat().flatMap((child) => (!child ? [] : typeof child === "string" ? new Text(child) : child));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/** @param {Node} node */
const identityOf = (node) => `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? "") : ""}`;

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    old.onclick = fresh.onclick;
    patch(old, [...fresh.childNodes]);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
}

/**
 * Gives `parent` these children, and keeps the nodes that it can, so that focus and selected text outlast a refresh.
 * Siblings of one tag are told apart by `data-key`, or else by their order. Of the handlers, only `onclick` is renewed.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  for (const old of parent.childNodes) unused.set(identityOf(old), [...(unused.get(identityOf(old)) ?? []), old]);
  const wanted = nodesOf(children).map((fresh) => {
    const old = unused.get(identityOf(fresh))?.shift();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const old of [...unused.values()].flat()) old.remove();
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}
