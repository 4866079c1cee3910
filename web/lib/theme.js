// Light or dark: the system's, unless the operator chose one.

const THEME_KEY = "reckon-theme";

/** @param {HTMLSelectElement} select @param {() => void} redraw A canvas does not follow the style sheet. */
export function offerThemes(select, redraw) {
  select.value = document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
  select.onchange = () => {
    localStorage.setItem(THEME_KEY, select.value);
    document.documentElement.dataset.theme = select.value;
    redraw();
  };
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}

/**
 * The present value of one of theme.css's colours, as `rgb(...)`.
 * @param {string} name
 */
export function colour(name) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
