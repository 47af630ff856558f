import { formatInstant, formatRange } from "./times.js";
import { formatDuration, formatValue } from "./units.js";

/**
 * @param {Coverage} coverage
 * @param {boolean} isGauge
 */
function coverageWords({ start_ms, end_ms, observed_ns }, isGauge) {
  if (isGauge) return end_ms > 0 ? ` at ${formatInstant(end_ms)}` : "";
  const words = [];
  if (observed_ns > 0) words.push(`from ${formatDuration(observed_ns)} observed`);
  if (start_ms > 0) words.push(formatRange(start_ms, end_ms));
  return words.length === 0 ? "" : ` ${words.join(", ")}`;
}

/**
 * How much a profile holds, and of when.
 * @param {import("./tree.js").CallTree} tree
 */
export function summaryOf({ data, total }) {
  const after = formatValue(total.value[0], data.unit) + coverageWords(data.coverage, data.is_gauge);
  if (!data.baseline) return after;
  const scaled = data.baseline_scale === 1 ? "" : " (scaled)";
  const before = formatValue(total.before[0], data.unit) + scaled + coverageWords(data.baseline, data.is_gauge);
  return `Before: ${before}. After: ${after}.`;
}
