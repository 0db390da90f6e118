// Numbers and times, as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) => short.format(value < 10 ? Math.round(value * 100) / 100 : value);

/** @param {number} value per second */
export const rate = (value) => `${compact(value < 10 ? Math.round(value * 10) / 10 : Math.round(value))}/s`;

/**
 * @param {number} value
 * @param {string} noun
 */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} span seconds */
export function duration(span) {
  const seconds = Math.max(0, Math.floor(span));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days > 0) {
    return `${days} d ${hours % 24} h`;
  }
  if (hours > 0) {
    return `${hours} h ${minutes % 60} min`;
  }
  return minutes > 0 ? `${minutes} min` : `${seconds} s`;
}

/** @param {string | number} time */
export const age = (time) => duration((Date.now() - new Date(time).getTime()) / 1000);

/** @param {string | number} time */
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** A moment with the name of the browser's zone. @param {string} time */
export const zoned = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @param {number} time */
export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** Turns "no-consumer" into "No consumer". @param {string} code */
export const words = (code) => capital(code.replaceAll(/[-_]/g, " "));

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Makes a sentence of one of the broker's messages. @param {string} text */
export const sentence = (text) => capital(text) + (/[.?]$/.test(text) ? "" : ".");

/**
 * @param {string} text
 * @param {number} limit characters
 */
export function abridged(text, limit) {
  const characters = [...text];
  return characters.length > limit ? `${characters.slice(0, limit - 1).join("")}…` : text;
}
