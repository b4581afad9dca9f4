// Builds and updates elements. Text only ever becomes text nodes, so nothing logged can be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {(event: Event) => unknown} Listener */

/** @type {WeakMap<EventTarget, Record<string, Listener>>} */
const listeners = new WeakMap();

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | Listener>} attributes
 *   A function listens for the event of that name.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  /** @type {Record<string, Listener>} */
  const byEvent = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") byEvent[name] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string") element.setAttribute(name, value);
  }
  listen(element, byEvent);
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/**
 * Makes the children of `parent` look like these, by changing only what differs. So the reader
 * keeps their place: what is open, scrolled, selected or focused stays so.
 *
 * An element with a `data-key` is matched by that key. One with `data-keep` changes itself, and is
 * left alone for as long as its key stays.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const focused = parent.querySelector(":focus");
  const fallbacks = [];
  for (let at = focused; at; at = at.parentElement) fallbacks.push(at);
  updateChildren(parent, [...h("div", {}, ...children).childNodes]);
  if (!focused || focused.matches(":focus")) return;
  const nearest = fallbacks.find(
    (it) => it.isConnected && (it === focused || it.hasAttribute("tabindex")),
  );
  if (nearest instanceof HTMLElement) nearest.focus({ preventScroll: true });
}

/**
 * A shadow root with our styles, hidden until they have loaded.
 * @param {HTMLElement} host
 */
export function styledRoot(host) {
  const root = host.attachShadow({ mode: "open" });
  const content = h("div", { class: "root", hidden: true });
  const href = new URL("panel.css", import.meta.url).href;
  const reveal = () => content.removeAttribute("hidden");
  root.append(h("link", { rel: "stylesheet", href, load: reveal, error: reveal }), content);
  return content;
}

/**
 * @param {Element} element
 * @param {Record<string, Listener>} byEvent
 */
function listen(element, byEvent) {
  listeners.set(element, byEvent);
  for (const name of Object.keys(byEvent)) element.addEventListener(name, dispatch);
}

/** @param {Event} event */
function dispatch(event) {
  if (event.currentTarget) listeners.get(event.currentTarget)?.[event.type]?.(event);
}

/** @param {Node} node */
function identity(node) {
  return node instanceof HTMLElement
    ? `${node.nodeName} ${node.dataset.key ?? node.className}`
    : node.nodeName;
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function updateChildren(parent, wanted) {
  const unused = Map.groupBy([...parent.childNodes], identity);
  const nodes = wanted.map((node) => {
    const old = unused.get(identity(node))?.shift();
    if (old) update(old, node);
    return old ?? node;
  });
  // Removing comes first, since a node that is moved loses its scroll position.
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {ChildNode} old
 * @param {ChildNode} wanted
 */
function update(old, wanted) {
  if (!(old instanceof Element && wanted instanceof Element)) {
    if (old.nodeValue !== wanted.nodeValue) old.nodeValue = wanted.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  listen(old, listeners.get(wanted) ?? {});
  updateChildren(old, [...wanted.childNodes]);
}
