// Every time that is shown or typed is in the browser's zone. The server gets only times that name theirs.

/** @param {number} ms */
export function formatClock(ms) {
  return new Date(ms).toLocaleTimeString("en-GB");
}

/** @param {number} ms */
export function formatMoment(ms) {
  return `${formatClock(ms)}.${String(Math.floor(ms) % 1000).padStart(3, "0")}`;
}

/** @param {number} ms */
export function formatDate(ms) {
  return new Date(ms).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric" });
}

/** @param {number} ms */
export function formatInstant(ms) {
  return `${formatDate(ms)} ${formatClock(ms)} ${formatZone(ms)}`;
}

/**
 * @param {number} startMs
 * @param {number} endMs
 */
export function formatRange(startMs, endMs) {
  const clock = endMs - startMs < 3000 ? formatMoment : formatClock;
  const endDate = formatDate(endMs) === formatDate(startMs) ? "" : `${formatDate(endMs)} `;
  return `${formatDate(startMs)} ${clock(startMs)} to ${endDate}${clock(endMs)} ${formatZone(endMs)}`;
}

/**
 * "UTC", or "UTC+09:00".
 * @param {number} ms
 */
export function formatZone(ms) {
  return `UTC${formatRfc3339(ms).match(/[+-]\d\d:\d\d$/)?.[0] ?? ""}`;
}

/** @param {number} ms */
export function formatRfc3339(ms) {
  const minutesAhead = -new Date(ms).getTimezoneOffset();
  const local = new Date(ms + minutesAhead * 60e3).toISOString().replace(/(\.000)?Z$/, "");
  const offset = new Date(Math.abs(minutesAhead) * 60e3).toISOString().slice(11, 16);
  return local + (minutesAhead === 0 ? "Z" : (minutesAhead > 0 ? "+" : "-") + offset);
}

/**
 * A time of the address in Unix milliseconds, or NaN for an age such as 10m.
 * @param {string} text
 */
export function instantOf(text) {
  return /^\d{4}-.*T/.test(text) ? Date.parse(text) : NaN;
}

/**
 * A time of the address, as it would be typed.
 * @param {string} text
 */
export function typedForm(text) {
  const ms = instantOf(text);
  if (Number.isNaN(ms)) return text;
  const date = formatDate(ms) === formatDate(Date.now()) ? "" : `${formatRfc3339(ms).slice(0, 10)} `;
  return date + (ms % 1000 === 0 ? formatClock(ms) : formatMoment(ms));
}

/**
 * Gives a typed time its zone. Ages, and what is no time at all, are left to the server.
 * @param {string} text
 * @param {number} latest a clock time is the last such up to this one
 */
export function withZone(text, latest) {
  const typed = /^(\d{4}-\d\d-\d\d|\d\d? [A-Za-z]+ \d{4})?[ T]*(?:([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$/;
  const [all, date, hours = "0", minutes = "0", seconds = "0"] = typed.exec(text) ?? [];
  if (!all) return text;
  const time = new Date(date ? date + (date.includes("-") ? "T00:00" : "") : latest);
  time.setHours(Number(hours), Number(minutes), 0, Math.round(1000 * Number(seconds)));
  if (!date && time.getTime() > latest) time.setDate(time.getDate() - 1);
  return Number.isNaN(time.getTime()) ? text : formatRfc3339(time.getTime());
}

/**
 * Fills in the times that PageWords has marked.
 * @param {string} message
 */
export function inThisZone(message) {
  return message
    .replace(/<(date|clock) (\d+)>/g, (_, form, ms) => (form === "date" ? `${formatDate(+ms)} ` : "") + formatClock(+ms))
    .replace(/(^|\. )(the|grouping) /g, (_, stop, word) => `${stop}${word[0].toUpperCase()}${word.slice(1)} `);
}

/**
 * @param {string} prefix
 * @param {number} startMs
 * @param {number} endMs
 */
export function rangeFields(prefix, startMs, endMs) {
  // Inwards to whole seconds where that costs little, so as not to touch the windows on either side.
  const step = endMs - startMs > 8000 ? 1000 : 1;
  const since = Math.ceil(startMs / step) * step;
  const until = Math.max(Math.floor(endMs / step) * step, since + 1);
  return { [`${prefix}since`]: formatRfc3339(since), [`${prefix}until`]: formatRfc3339(until) };
}
