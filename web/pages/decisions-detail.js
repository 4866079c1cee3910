// One decision in full, in a drawer.
import { openDialog } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, milliseconds, words } from "../lib/format.js";
import { badge, code, facts, row } from "../lib/parts.js";
import { reasonsOf } from "../lib/reasons.js";

/** @typedef {import("../lib/types.js").AuditRecord} AuditRecord */

/** @param {AuditRecord} record */
export function statusBadge({ status, outcome }) {
  const failed = status >= 500 || outcome === "stream_broken";
  return badge(String(status), failed ? "bad" : status >= 400 || outcome !== "answered" ? "warn" : "good");
}

/** @param {AuditRecord} record */
const tokensOf = ({ input_tokens, cached_tokens, output_tokens, reasoning_tokens }) =>
  Object.entries({ in: input_tokens, cached: cached_tokens, out: output_tokens, thinking: reasoning_tokens })
    .flatMap(([kind, amount]) => (amount === undefined ? [] : `${count(amount)} ${kind}`))
    .join(", ");

/** @param {import("../lib/types.js").Decision} decision */
export function showDecision({ record, reason }) {
  openDialog("drawer", "Decision",
    reasonsOf(record, reason),
    h("h3", {}, "The request"),
    facts({
      Id: code(record.request_id),
      Time: new Date(record.time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" }),
      Tenant: record.tenant,
      Route: record.route,
      Outcome: row(statusBadge(record), words(record.outcome), record.attempts > 1 && `, ${record.attempts} attempts`),
      Tokens: tokensOf(record),
      "First token": record.first_token_ms !== undefined && milliseconds(record.first_token_ms),
      Took: milliseconds(record.duration_ms),
    }),
    h("details", {}, h("summary", {}, "Audit record"), h("pre", {}, JSON.stringify(record, null, 2))));
}
