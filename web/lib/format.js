// Numbers, times and names as people read them. A value that is not known is a dash, never a zero.

export const UNKNOWN = "–";

/** @typedef {(value: number | null | undefined) => string} Format */

/** @param {(value: number) => string} format @returns {Format} */
const known = (format) => (value) => (typeof value === "number" && Number.isFinite(value) ? format(value) : UNKNOWN);

/** @param {Intl.NumberFormatOptions} options */
const numbers = (options) => known(new Intl.NumberFormat("en", options).format);

export const count = numbers({ maximumFractionDigits: 0 });
export const compact = numbers({ notation: "compact", maximumFractionDigits: 1 });
export const decimal = numbers({ maximumFractionDigits: 2 });
export const money = known((value) => (Math.abs(value) < 1 ? brief(value) : decimal(value)));
export const percent = numbers({ style: "percent", maximumFractionDigits: 1 });
export const times = known((value) => `${decimal(value)}×`);

const brief = numbers({ maximumSignificantDigits: 3 });

export const duration = known((seconds) => {
  const size = Math.abs(seconds);
  if (size > 0 && size < 1) return `${brief(seconds * 1000)} ms`;
  if (size < 600) return `${brief(seconds)} s`;
  return size < 7200 ? `${brief(seconds / 60)} min` : `${brief(seconds / 3600)} h`;
});

export const milliseconds = known((value) => duration(value / 1000));

/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** @param {number} amount @param {string} noun */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {string} name Such as `client_left`. */
export const words = (name) => name.replaceAll("_", " ");

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

/** @param {string} url */
export const host = (url) => url.replace(/^https?:\/\//, "");

/** @template T @param {T[]} items @param {(item: T) => number} amount */
export const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
