// Opens the page that the address names, keeps it fresh, and says when it cannot.
import { ApiError, hasToken, setToken } from "./lib/api.js";
import { byId, h } from "./lib/dom.js";
import { signInForm } from "./lib/sign-in.js";
import { offerThemes } from "./lib/theme.js";
import * as cache from "./pages/cache.js";
import * as decisions from "./pages/decisions.js";
import * as fleet from "./pages/fleet.js";
import * as keys from "./pages/keys.js";
import * as overview from "./pages/overview.js";
import * as playground from "./pages/playground.js";
import * as rollouts from "./pages/rollouts.js";
import * as tenants from "./pages/tenants.js";
import * as usage from "./pages/usage.js";

const REFRESH_MS = 2000;
const PAGES = new Map(
  Object.entries({ overview, fleet, tenants, keys, usage, cache, rollouts, decisions, playground }));

/** @type {import("./lib/types.js").OpenPage | undefined} */
let current;
let timer = 0;

function closePage() {
  clearTimeout(timer);
  current?.close?.();
  current = undefined;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function openPage() {
  closePage();
  const [asked, query] = location.hash.slice("#/".length).split("?");
  const name = PAGES.has(asked) ? asked : "overview";
  const page = PAGES.get(name) ?? overview;
  document.title = `${page.title} · Reckon`;
  byId("title").textContent = page.title;
  byId("summary").textContent = page.summary;
  for (const link of document.querySelectorAll("nav a"))
    link.setAttribute("aria-current", link.getAttribute("href") === `#/${name}` ? "page" : "false");
  // A root of its own, so that a late reply for the last page draws nowhere.
  const root = h("div", { class: "stack", "aria-busy": "true" });
  byId("page").replaceChildren(root);
  current = page.open(root, new URLSearchParams(query));
  refresh();
}

async function refresh() {
  const page = current;
  if (!page || document.hidden) return;
  const error = await page.refresh().catch((/** @type {Error} */ thrown) => thrown);
  if (page !== current) return;
  if (error instanceof ApiError && error.status === 401) return askForToken();
  showConnection(error ? "Not updating" : "Live", error || undefined);
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

/** @param {string} state @param {Error} [error] */
function showConnection(state, error) {
  const problem = error ? `${error.message} This page keeps trying; what it shows may be out of date.` : "";
  // Screen readers would announce the same text again.
  if (byId("problem").textContent !== problem) byId("problem").textContent = problem;
  if (byId("connection").textContent !== state) byId("connection").textContent = state;
  byId("problem").hidden = !error;
  byId("connection").className = `badge dot ${error ? "bad" : current ? "good" : ""}`;
  byId("sign-out").hidden = !hasToken();
  byId("page").classList.toggle("stale", Boolean(error));
  if (!error) byId("page").firstElementChild?.removeAttribute("aria-busy");
}

function askForToken() {
  const wasRefused = hasToken();
  closePage();
  setToken("");
  byId("page").replaceChildren(signInForm(wasRefused, openPage));
  byId("token").focus();
  showConnection("Signed out");
}

offerThemes(/** @type {HTMLSelectElement} */ (byId("theme")), refresh);
byId("skip").onclick = () => byId("title").focus();
byId("sign-out").onclick = () => {
  setToken("");
  openPage();
};
document.addEventListener("visibilitychange", refresh);
addEventListener("hashchange", () => {
  openPage();
  scrollTo(0, 0);
  byId("title").focus({ preventScroll: true });
});
openPage();
