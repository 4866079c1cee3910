// Turns the router's five-second periods into the figures of a range of time, and of each step of its charts.
import { sum } from "./format.js";

/** @typedef {import("./types.js").Period} Period */
/** @typedef {ReturnType<typeof summarise>} Summary */

const PERIOD_SECONDS = 5;
const MOST_STEPS = 60;
const FEWEST_STEPS = 12;

/** @param {number} part @param {number} whole */
const share = (part, whole) => (whole > 0 ? part / whole : null);

/** @param {Period[]} periods @param {number} replicas */
function summarise(periods, replicas) {
  const total = (/** @type {keyof Period} */ name) => sum(periods, (period) => period[name]);
  // Percentiles do not add up, so these are percentiles of the periods' own.
  const p95s = periods.map((period) => period.p95).sort((a, b) => a - b);
  return {
    requests: total("requests"),
    savedTokens: total("saved_tokens"),
    savedSeconds: total("saved_seconds"),
    thinking: share(total("thinking"), total("switchable")),
    hitRate: share(total("cached"), total("input")),
    predictedHitRate: share(total("predicted_cached"), total("predicted_input")),
    medianP95: p95s.at(Math.floor(p95s.length / 2)) ?? null,
    highestP95: p95s.at(-1) ?? null,
    skew: share(total("most_picks") * replicas, total("requests")),
  };
}

/**
 * The steps start with the history if that is shorter than the range, so that a new router's charts are not blank.
 * @param {import("./types.js").Overview} overview @param {number} seconds @param {number} now In seconds.
 */
export function readHistory({ history, replicas }, seconds, now) {
  const step = Math.max(PERIOD_SECONDS, seconds / MOST_STEPS);
  const floor = (/** @type {number} */ time) => Math.floor(time / step) * step;
  // The period under way has too few requests to draw.
  const last = floor(now - PERIOD_SECONDS);
  const oldest = Math.min(floor(history.at(0)?.time ?? last), last - (FEWEST_STEPS - 1) * step);
  const first = Math.max(oldest, last - seconds + step);
  const periods = history.filter((period) => period.time >= first);
  const steps = [];
  for (let time = first; time <= last; time += step)
    steps.push({ time, ...summarise(periods.filter((period) => floor(period.time) === time), replicas) });
  return { step, steps, whole: summarise(periods, replicas) };
}
