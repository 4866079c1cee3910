// A chart, drawn by Chart.js in the theme's colours.
import { colour } from "./theme.js";

const { Chart } = /** @type {any} */ (globalThis);

/** @typedef {{label: string, values: (number | null)[], isDashed?: boolean}} Series */
/** @typedef {{type: "line" | "bar", hue: string, format: import("./format.js").Format, axis?: object}} Look */

/** @param {Look} look @param {Series} series */
function datasetOf({ type, hue }, { label, values, isDashed }) {
  const line = colour(isDashed ? "muted" : hue);
  const isAlone = (/** @type {number} */ at) => (values[at - 1] ?? null) === null && (values[at + 1] ?? null) === null;
  return {
    label,
    data: values,
    borderColor: line,
    backgroundColor: line.replace(")", type === "bar" ? ", 0.8)" : ", 0.12)"),
    borderWidth: type === "bar" ? 0 : isDashed ? 1.25 : 2,
    borderDash: isDashed ? [4, 4] : [],
    borderRadius: 2,
    fill: !isDashed,
    cubicInterpolationMode: "monotone",
    // With no neighbour there is no line to show a value.
    pointRadius: values.map((_, at) => (isAlone(at) ? 2.5 : 0)),
    pointBackgroundColor: line,
  };
}

/** @param {Look} look */
function optionsOf({ format, axis }) {
  const ticks = { color: colour("muted"), font: { size: 11, family: getComputedStyle(document.body).fontFamily } };
  const label = (/** @type {any} */ item) => ` ${item.dataset.label}: ${format(item.raw)}`;
  return {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false },
    plugins: { legend: { display: false }, tooltip: { displayColors: false, callbacks: { label } } },
    scales: {
      x: {
        grid: { display: false, drawBorder: false },
        ticks: { ...ticks, maxRotation: 0, maxTicksLimit: 4, autoSkipPadding: 16 },
      },
      y: {
        beginAtZero: true,
        grid: { color: colour("line"), drawBorder: false, drawTicks: false },
        ticks: { ...ticks, maxTicksLimit: 5, padding: 8, callback: format },
        ...axis,
      },
    },
  };
}

/** @param {HTMLCanvasElement} canvas @param {Look} look @param {string[]} labels @param {Series[]} series */
export function drawChart(canvas, look, labels, series) {
  const chart = Chart.getChart(canvas) ?? new Chart(canvas, { type: look.type, options: optionsOf(look) });
  chart.options = optionsOf(look);
  chart.data.labels = labels;
  // In place, since new datasets would close an open tooltip.
  series.forEach((one, at) => Object.assign((chart.data.datasets[at] ??= {}), datasetOf(look, one)));
  chart.update();
}

/** @param {HTMLCanvasElement} canvas */
export const releaseChart = (canvas) => Chart.getChart(canvas)?.destroy();
