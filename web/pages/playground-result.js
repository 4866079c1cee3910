// An explanation: what was decided, what was found in the text, and what would be sent.
import { h } from "../lib/dom.js";
import { decimal, percent, plural, sentence } from "../lib/format.js";
import { badge, card, code, facts, muted, note, notice, row } from "../lib/parts.js";
import { reasonsOf } from "../lib/reasons.js";

/** @typedef {import("../lib/types.js").Explanation} Explanation */

/** @param {string} text @param {import("../lib/types.js").Span[]} spans In order. */
function highlighted(text, spans) {
  // The offsets count code points, and a string's indices do not.
  const points = [...text];
  let at = 0;
  const take = (/** @type {number} */ end) => points.slice(at, (at = Math.max(at, end))).join("");
  const pieces = spans.flatMap(({ start, end, type, score }) =>
    [take(start), h("mark", { "data-type": type, title: `${percent(score)} sure` }, take(end))]);
  return h("p", { class: "quoted" }, pieces, take(points.length));
}

/** @param {string} question @param {import("../lib/types.js").Signals} signals */
function signalsCard(question, { pii, injection, language, unchecked, signals = {} }) {
  const own = Object.entries(signals).map(([name, { label, spans }]) =>
    badge(`${name}: ${label ?? ([...new Set(spans?.map((span) => span.label))].join(", ") || "nothing")}`));
  return card("Signals", "", highlighted(question, pii),
    facts({
      PII: pii.length > 0 ? badge(plural(pii.length, "span"), "warn") : muted("none found"),
      Injection: row(injection.flagged ? badge("flagged", "warn") : badge("not flagged"),
        muted(`score ${decimal(injection.score)}`)),
      Language: language,
      "Your own": own.length > 0 && row(own),
    }),
    unchecked !== undefined && note(`The encoder did not check ${plural(unchecked, "byte")}.`));
}

/** @param {import("../lib/types.js").Edit[]} edits @param {string} body */
const editsCard = (edits, body) =>
  card("Edits", "",
    edits.length === 0 ? note("No field is set or removed.") : h("ul", { class: "edits" }, edits.map((edit) =>
      h("li", {}, code(edit.path), edit.removed ? " is removed" : [" = ", code(JSON.stringify(edit.set))]))),
    h("h3", {}, "What the replica would get"),
    h("pre", {}, JSON.stringify(JSON.parse(body), null, 2)));

/** @param {Explanation} explanation */
export const resultCards = ({ decision, reason, question, signals, edits, body, status, reply }) => [
  card("Decision", status ? badge(`refused: ${status}`, "bad") : badge("would be sent", "good"),
    reply?.error && notice("bad", sentence(reply.error.message)), reasonsOf(decision, reason)),
  signals && signalsCard(question ?? "", signals),
  edits && body !== undefined && editsCard(edits, body),
];
