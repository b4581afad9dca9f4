// Builds and updates elements. Text only ever becomes text nodes, so nothing logged can be markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | (() => void)>} attributes
 *   A function listens for the event of that name.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string") element.setAttribute(name, value);
  }
  element.append(...children.flatMap((child) => child || []));
  return element;
}

/**
 * Gives `parent` these children. Those that have not changed are left alone, and elements with a
 * `data-key` stay open or focused.
 * @param {HTMLElement} parent
 * @param {(HTMLElement | false | undefined)[]} children
 */
export function patch(parent, ...children) {
  /** @type {(root: Element, selector: string) => HTMLElement[]} */
  const all = (root, selector) => [...root.querySelectorAll(selector)].map((it) => Object(it));
  const open = new Set(all(parent, "details[open]").map((it) => it.dataset.key));
  const focused = all(parent, "[data-key]:focus")[0]?.dataset.key;
  const wanted = children.flatMap((child) => child || []);
  for (const [index, child] of wanted.entries()) {
    for (const details of all(child, "details[data-key]")) {
      if (open.has(details.dataset.key)) details.setAttribute("open", "");
    }
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  }
  while (parent.children.length > wanted.length) parent.lastElementChild?.remove();
  if (focused === undefined) return;
  const again = all(parent, "[data-key]").find((it) => it.dataset.key === focused);
  again?.focus({ preventScroll: true });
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
 * Text in which what stands between backticks is set as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * A status in a colour and in a word.
 * @param {string} tone
 * @param {string} word
 */
export function badge(tone, word) {
  return h("span", { class: "badge", "data-tone": tone }, word);
}

/**
 * A disclosure that stays as the reader left it.
 * @param {string} key
 * @param {Child} summary
 * @param {Child[]} content
 */
export function fold(key, summary, ...content) {
  const head = h("summary", { "data-key": `${key} summary` }, summary);
  return h("details", { "data-key": key }, head, ...content);
}

/**
 * @param {string} title
 * @param {Child} note
 * @param {Child[]} content
 */
export function section(title, note, ...content) {
  const head = h("h2", {}, `${title} `, note && h("span", { class: "note" }, note));
  return h("section", {}, head, h("div", { class: "card" }, ...content));
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function empty(title, ...advice) {
  return h("div", { class: "card empty" }, h("strong", {}, title), h("p", {}, ...advice));
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {string[]} choices
 * @param {(choice: string) => void} choose
 */
export function segments(label, choices, choose) {
  const buttons = choices.map((choice, index) => {
    const click = () => {
      for (const other of buttons) other.ariaPressed = String(other === buttons[index]);
      choose(choice);
    };
    return h("button", { "aria-pressed": String(index === 0), click }, choice);
  });
  return h("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

/**
 * @param {string} key
 * @param {string} text
 */
export function copyButton(key, text) {
  const button = h("button", { class: "small", "data-key": `${key} copy`, title: text }, "Copy");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // There is no clipboard on plain HTTP from another machine.
      const words = button.previousElementSibling;
      const shown = words?.lastElementChild?.textContent === text ? words.lastElementChild : words;
      if (shown) getSelection()?.selectAllChildren(shown);
      button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    }
    setTimeout(() => button.replaceChildren("Copy"), 2_000);
  };
  return button;
}
