/** @type {Map<string, [number, string][]>} largest first */
const SCALES = new Map([
  ["microseconds", [[3600e6, "h"], [1e6, "s"], [1e3, "ms"], [1, "µs"]]],
  ["nanoseconds", [[3600e9, "h"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]]],
  ["bytes", [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]]],
]);

const COUNT_FORMAT = new Intl.NumberFormat("en-US");

/** @param {number} count */
export function formatCount(count) {
  return COUNT_FORMAT.format(Math.round(count));
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function formatValue(value, unit) {
  const scales = SCALES.get(unit);
  if (!scales) return `${formatCount(value)} ${unit}`;
  const scale = scales.find(([size]) => Math.abs(value) >= size);
  if (!scale) return "0";
  const scaled = value / scale[0];
  return `${scaled.toFixed(Math.abs(scaled) < 10 ? 2 : Math.abs(scaled) < 100 ? 1 : 0)} ${scale[1]}`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  return formatValue(nanoseconds, "nanoseconds");
}

/**
 * @param {number} change
 * @param {string} unit
 */
export function formatChange(change, unit) {
  return (change > 0 ? "+" : "") + formatValue(change, unit);
}

/**
 * @param {number} some
 * @param {number} whole
 */
export function formatShare(some, whole) {
  const percent = whole > 0 ? (100 * some) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * Of CPUs or threads.
 * @param {number} count
 */
export function formatAverage(count) {
  return count === 0 ? "0" : count < 0.0005 ? "<0.001" : count.toFixed(count < 0.1 ? 3 : count < 10 ? 2 : count < 100 ? 1 : 0);
}
