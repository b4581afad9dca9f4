// Reads the advice that the daemon words: its code, its links and its commands.

import { h } from "../dom.js";

const CODE_OR_URL = /`([^`]+)`|(https?:\/\/[^\s<>"'`[\]{}]*[\w/])(?![\w/]*[[<{])/g;
/** The words after which a command follows. */
const CUE = /\b(?:run|often): /i;
/** Quoted text, which is passed over, or what ends a command: punctuation, or a whole sentence. */
const QUOTE_OR_PROSE =
  /'[^']*'|"[^"]*"|<[^<>]*>|([.,] +(?=\w)| (?=\(or |[A-Z][a-z]* [a-z`]\S* .*?[.:](?: |$)))/g;

/**
 * Advice with what stands between backticks set as code, and its addresses as links. It is not for
 * what another program wrote, in which nothing should be made to look clickable.
 * @param {string} text
 */
export function prose(text) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(CODE_OR_URL)) {
    const [whole, code, href] = match;
    const link = { href, target: "_blank", rel: "noopener noreferrer" };
    nodes.push(text.slice(end, match.index), code ? h("code", {}, code) : h("a", link, href));
    end = match.index + whole.length;
  }
  return [...nodes, text.slice(end)];
}

/**
 * Splits a fix into its steps, each of which may end in a command.
 * @param {string} hint
 * @param {string[]} known Commands whose ends need not be guessed.
 */
export function steps(hint, known = []) {
  /** @type {{words: string, command?: string}[]} */
  const found = [];
  let rest = hint;
  for (let cue = rest.match(CUE); cue; cue = rest.match(CUE)) {
    const words = rest.slice(0, (cue.index ?? 0) + cue[0].length);
    rest = rest.slice(words.length);
    const guessed = [...rest.matchAll(QUOTE_OR_PROSE)].find((match) => match[1])?.index;
    const quoted =
      known.find((it) => rest.startsWith(`\`${it}\``)) ?? rest.match(/^`([^`]+)`/)?.[1];
    const command = quoted ?? known.find((it) => rest.startsWith(it)) ?? rest.slice(0, guessed);
    found.push({ words: words.trim(), command });
    rest = rest.slice(command.length + (quoted ? 2 : 0)).replace(/^[.,]? */, "");
  }
  return rest ? [...found, { words: rest }] : found;
}
