// The small pieces that every view is built of.

/** @import { Child, Listener } from "../dom.js" */
import { h } from "../dom.js";

/**
 * A status in a colour and in a word.
 * @param {string} tone
 * @param {string} word
 */
export function badge(tone, word) {
  return h("span", { class: "badge", "data-tone": tone }, word);
}

/** @param {Child[]} words */
export function tag(...words) {
  return h("span", { class: "tag" }, ...words);
}

/**
 * @param {string} label
 * @param {Listener} click
 */
export function smallButton(label, click) {
  return h("button", { class: "small", "data-key": label, click }, label);
}

/**
 * A disclosure that stays as the reader left it.
 * @param {string} key Tells it from its siblings.
 * @param {Child} summary
 * @param {Child[]} content
 */
export function fold(key, summary, ...content) {
  return h("details", { "data-key": key }, h("summary", {}, summary), ...content);
}

/**
 * A program's output. It takes the focus, so that the keyboard can scroll it.
 * @param {Child[]} text
 */
export function output(...text) {
  return h("pre", { tabindex: "0" }, ...text);
}

/**
 * Labelled values in a line. Those with no value are left out.
 * @param {Record<string, Child>} values
 */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  const items = known.map(([label, value]) =>
    h("div", { "data-key": label }, h("dt", {}, label), " ", h("dd", {}, value)),
  );
  return items.length > 0 && h("dl", { class: "facts" }, ...items);
}

/**
 * One thing in a card: its status, its name, a remark at the side, and its details below.
 * @param {{key: string, badge: Node, title: Child[], aside?: Child[]}} head
 * @param {Child[]} details
 */
export function item({ key, badge, title, aside = [] }, ...details) {
  return h(
    "article",
    { class: "row item", "data-key": key, tabindex: "-1" },
    badge,
    h("h3", {}, ...title),
    h("span", { class: "aside" }, ...aside),
    details.some(Boolean) && h("div", { class: "detail" }, ...details),
  );
}

/**
 * @param {string} title
 * @param {Child} note
 * @param {Child[]} content
 */
export function section(title, note, ...content) {
  const head = h("h2", {}, `${title} `, note && h("span", { class: "note" }, note));
  return h("section", { "data-key": title }, head, h("div", { class: "card" }, ...content));
}

/**
 * @param {string} title
 * @param {string} advice
 * @param {Child[]} more
 */
export function empty(title, advice, ...more) {
  return h("div", { class: "card empty" }, h("strong", {}, title), h("p", {}, advice), ...more);
}

/**
 * A remark as the last row of a card.
 * @param {Child[]} words
 */
export function footnote(...words) {
  return h("p", { class: "row footnote" }, ...words);
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {string[]} choices
 * @param {string} chosen
 * @param {(choice: string) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map((choice) =>
    h("button", { "aria-pressed": String(choice === chosen), click: () => choose(choice) }, choice),
  );
  return h("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

/**
 * @param {string} label
 * @param {Record<string, string>} options The value of each wording.
 */
export function select(label, options) {
  const items = Object.entries(options).map(([words, value]) => h("option", { value }, words));
  return h("select", { "aria-label": label }, ...items);
}
