// What the response cache and tool selection saved each tenant, beside what they cost.
import { view } from "../lib/api.js";
import { patch } from "../lib/dom.js";
import { compact, count, decimal, percent } from "../lib/format.js";
import { badge, card, code, empty, muted, note, table } from "../lib/parts.js";

export const title = "Cache";
export const summary = "Replies that were served again, and lists of tools that were trimmed.";

/** @typedef {import("../lib/parts.js").Column<import("../lib/types.js").CacheUse>} Column */

/** @type {Column[]} */
const CACHE_COLUMNS = [
  { title: "Tenant", cell: (use) => use.tenant },
  { title: "Entries", kind: "number", cell: (use) => count(use.entries) },
  { title: "Exact hits", kind: "number", cell: (use) => count(use.hits) },
  { title: "Misses", kind: "number", cell: (use) => count(use.misses) },
  { title: "Tokens saved", kind: "number", cell: (use) => compact(use.saved_tokens) },
];

/** @type {Column[]} */
const SIMILAR_COLUMNS = [
  { title: "Similar hits", kind: "number", cell: (use) => count(use.similar) },
  { title: "Wrong", kind: "number", cell: ({ wrong, checked }) =>
    checked > 0 ? [percent(wrong / checked), note(`${count(wrong)} of ${count(checked)} checked`)] : muted("none checked") },
  { title: "Threshold", kind: "number", cell: (use) => (use.threshold < 1 ? decimal(use.threshold) : badge("paused", "warn")) },
];

/** @type {Column[]} */
const TOOL_COLUMNS = [
  { title: "Tenant", cell: (use) => use.tenant },
  { title: "Long lists", kind: "number", cell: ({ tools }) => count(tools.lists) },
  { title: "Trimmed", kind: "number", cell: ({ tools }) => count(tools.trimmed) },
  { title: "Searches", kind: "number", cell: ({ tools }) => count(tools.searches) },
  { title: "Tokens saved", kind: "number", cell: ({ tools }) => compact(tools.saved_tokens) },
  { title: "Cached tokens lost", kind: "number", cell: ({ tools }) => compact(tools.lost_tokens) },
];

/** @param {import("../lib/types.js").Caches} caches */
function cacheCard({ mode, shadow, max_wrong: bound, tenants }) {
  if (mode === "off") {
    return card("Response cache", "", empty("The cache is off", "Set ", code("cache: {mode: exact}"),
      " to answer repeated requests without the model."));
  }
  const columns = mode === "similar" ? [...CACHE_COLUMNS, ...SIMILAR_COLUMNS] : CACHE_COLUMNS;
  return card("Response cache", shadow ? badge("shadow: what would have hit", "accent") : badge(mode),
    table("Response cache", columns, tenants, (use) => use.tenant),
    mode === "similar" && note(`The threshold rises to keep wrong similar hits within ${percent(bound)}.`));
}

/** @param {import("../lib/types.js").Caches} caches */
function toolsCard({ select, tenants }) {
  if (select === 0) {
    return card("Tool selection", "", empty("Every tool is sent", "Set ", code("tools: {select: 20}"),
      " to send only the tools that a request is likely to need."));
  }
  return card("Tool selection", badge(`keeps ${count(select)}`),
    table("Tool selection", TOOL_COLUMNS, tenants, (use) => use.tenant),
    note("Saved tokens left the prompt. Lost tokens had to be read, where the whole list would have been cached. ",
      "Both are estimates."));
}

/** @param {HTMLElement} root @returns {import("../lib/types.js").OpenPage} */
export function open(root) {
  async function refresh() {
    const caches = await view("cache");
    patch(root, cacheCard(caches), toolsCard(caches));
  }
  return { refresh };
}
