// A decision in words, for recorded requests and the playground alike.
import { count, decimal, milliseconds, percent, plural, times, words } from "./format.js";
import { badge, code, facts, muted, note, row } from "./parts.js";

/** @typedef {import("./types.js").Choices} Choices */

/** @type {Record<string, string>} */
const PICKS = {
  cache: "It holds the most of this prompt in its cache.",
  load: "It had the most room.",
  session: "It served this session before.",
  hash: "The prompt or the session hashes to it.",
  turn: "It was its turn.",
};

/** @type {Record<string, string>} */
const READERS = {
  screen: "the screen",
  encoder: "the encoder",
  screen_encoder_late: "the screen, as the encoder was late",
  screen_encoder_busy: "the screen, as the encoder was busy",
  screen_encoder_unavailable: "the screen, with no encoder",
};

/** @type {Record<string, string>} */
const COMPARISONS = {
  same: "Asked both ways, it got the same answer.",
  changed: "Asked both ways, it got different answers.",
  dropped: "It was to be asked both ways, but that was given up.",
  failed: "It was to be asked both ways, but a call failed.",
};

/** @type {Record<string, import("./parts.js").Tone>} */
const EFFECT_TONES = { flagged: "warn", masked: "accent", replaced: "accent", blocked: "bad", unavailable: "bad" };

/**
 * "off", "on", an effort, or "default" where the model's own stays. Empty if none was chosen.
 * @param {Choices} d
 */
export const modeOf = (d) => d.reasoning ?? (d.why ? "default" : "");

/**
 * Points of accuracy for a thousand tokens, which is what the price is in.
 * @param {Choices} d
 */
export const scoreOf = (d) => (100 * (d.gain ?? 0)) / ((d.cost ?? NaN) / 1000);

/** @param {Choices} d */
export const modeBadge = (d) =>
  modeOf(d) && badge(modeOf(d), ["off", "default"].includes(modeOf(d)) ? "" : "accent");

/** @param {Choices} d */
export const effectBadge = ({ guards }) =>
  guards && guards.effect !== "none" && badge(guards.effect, EFFECT_TONES[guards.effect]);

/** @param {Record<string, number>} found */
export const piiBadges = (found) => Object.entries(found).map(([type, amount]) => badge(`${type} ${count(amount)}`));

/** @param {Choices} d */
function describeGuards(d) {
  const { injection, pii = {}, unchecked } = d.guards ?? {};
  return [
    row(effectBadge(d), injection && badge("injection"), piiBadges(pii)),
    unchecked !== undefined && note(`The encoder did not check ${plural(unchecked, "byte")}.`),
  ];
}

/** @param {Choices} d */
const describeReplica = (d) => [
  code(d.replica ?? ""),
  note(PICKS[d.picked_by ?? ""],
    Boolean(d.predicted_cached_tokens) && ` About ${plural(d.predicted_cached_tokens ?? 0, "token")} should be cached.`,
    d.held_ms !== undefined && ` It waited ${milliseconds(d.held_ms)} in the queue.`,
    d.tried && ` Tried first: ${d.tried.join(", ")}.`),
];

/** @param {Choices} d */
const describePrediction = (d) => [
  `${decimal(100 * (d.gain ?? 0))} points of accuracy for ${count(d.cost)} more tokens`,
  note(`That is ${decimal(scoreOf(d))} per thousand tokens`,
    d.price !== undefined && `, against a price of ${decimal(d.price)}`,
    d.price_factor !== undefined && ` (${times(d.price_factor)} the usual, as the fleet was saturated)`, "."),
];

/** @param {Choices} d @param {string} reason The router's own sentence for `d.why`. */
export const reasonsOf = (d, reason) =>
  facts({
    Reasoning: modeOf(d) && [row(modeBadge(d), muted(words(d.why ?? ""))), note(reason)],
    Prediction: d.cost !== undefined && describePrediction(d),
    Risk: d.risk !== undefined && [percent(d.risk), note("The chance that an answer without thinking is worse.")],
    Comparison: d.comparison && COMPARISONS[d.comparison],
    Subject: d.category && [
      d.category,
      note(`${percent(d.confidence)} sure, read by ${READERS[d.read_by ?? ""] ?? d.read_by}.`),
    ],
    Rule: d.rule ?? (d.model && muted("none matched")), // With no model, it may not have got as far as the rules.
    Prompt: d.prompt,
    Rollouts: d.rollouts && row(Object.entries(d.rollouts).map(([name, side]) => badge(`${name}: ${side}`))),
    Signals: d.signals && row(Object.entries(d.signals).map(([name, { labels }]) =>
      badge(`${name}: ${labels ? labels.join(", ") || "nothing" : "skipped"}`))),
    Guards: d.guards && describeGuards(d),
    Model: d.model && [d.model, d.fell_back && note("A fallback, since the first choice could not serve.")],
    Cache: d.cache && [d.cache.result, d.cache.entry && note(`Entry ${d.cache.entry}`)],
    Tools: d.tools && `${d.tools.kept} of ${d.tools.offered} were sent`,
    Replica: d.replica && describeReplica(d),
    Shadow: d.shadow && "This was decided but not carried out.",
  });
