// Numbers and times as people read them.

const LOCALE = "en";
export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

export const number = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 1 }).format;
export const compact = new Intl.NumberFormat(LOCALE, {
  notation: "compact",
  maximumSignificantDigits: 3,
}).format;
export const percent = new Intl.NumberFormat(LOCALE, { style: "percent" }).format;

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** The amount stays decimal text, so no digit is lost. @param {string} amount @param {string} currency */
export function money(amount, currency) {
  return `${amount.replace(/^\d+/, (whole) => number(BigInt(whole)))}\u00a0${currency}`;
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${number(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** In its largest unit. @param {number} seconds */
export function duration(seconds) {
  if (seconds < 60) return counted(Math.floor(seconds), "second");
  if (seconds < 3600) return counted(Math.floor(seconds / 60), "minute");
  if (seconds < 86_400) return counted(Math.floor(seconds / 3600), "hour");
  return counted(Math.floor(seconds / 86_400), "day");
}

/** @param {string} time */
export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

/** `sold_out` as `Sold out`. @param {string} code */
export function words(code) {
  return code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");
}

/** What a clock at `offset`, like `+08:00`, reads at `time`: `2015-12-12T10:00:00`. @param {string | number} time @param {string} offset */
export function wallClock(time, offset) {
  const offsetMs = -Date.parse(`1970-01-01T00:00:00${offset}`);
  return new Date(new Date(time).getTime() + offsetMs).toISOString().slice(0, 19);
}

/** `2015-12-12` as `Dec 12`, or as `Dec 12, 2015` in another year. @param {string} text */
export function day(text) {
  const year = text.startsWith(String(new Date().getFullYear())) ? undefined : "numeric";
  return new Date(text).toLocaleDateString(LOCALE, {
    timeZone: "UTC",
    year,
    month: "short",
    day: "numeric",
  });
}

/** @param {string | number} time @param {string} offset */
export function moment(time, offset) {
  const clock = wallClock(time, offset);
  return `${day(clock.slice(0, 10))}, ${clock.slice(11, 16)}`;
}

/** @param {string} text @param {number} days */
export function addDays(text, days) {
  return new Date(Date.parse(text) + days * DAY_MS).toISOString().slice(0, 10);
}
