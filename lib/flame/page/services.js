import { button, element, part, patch } from "./dom.js";
import { matchTexts } from "./search.js";
import { SortedTable } from "./table.js";
import { inThisZone } from "./times.js";
import { formatAverage, formatValue } from "./units.js";

// What an earlier finding may have set.
const NO_STEP = { type: "", by: "", zoom: "", stall: "", charge: "", killed: "", "baseline-since": "", "baseline-until": "" };
const SVG = "http://www.w3.org/2000/svg";

/**
 * @param {string} className
 * @param {TimelinePoint[]} points
 * @param {number[]} heights from 0 to 1, for each point
 */
function sparkline(className, points, heights) {
  const start = points[0]?.start_ms ?? 0;
  const x = (/** @type {number} */ ms) => ((100 * (ms - start)) / Math.max(1, points[points.length - 1].end_ms - start)).toFixed(1);
  const bars = points.map((point, place) => `M${x(point.start_ms)} 20v${(-0.5 - 19.5 * heights[place]).toFixed(1)}H${x(point.end_ms)}V20z`);
  const [picture, path] = [document.createElementNS(SVG, "svg"), document.createElementNS(SVG, "path")];
  path.setAttribute("d", bars.join(""));
  for (const [name, value] of [["class", className], ["viewBox", "0 0 100 20"], ["preserveAspectRatio", "none"]]) picture.setAttribute(name, value);
  picture.append(path);
  return picture;
}

/** Each service with its use over time, beside the findings for the one that is chosen. */
export class Services {
  /** @type {SortedTable<SeriesData>} */
  #table = new SortedTable(part("services"), (row) => row.selectors || row.name);

  /**
   * @param {import("./address.js").Address} address
   * @param {import("./filters.js").Filters} filters
   */
  constructor(address, filters) {
    this.address = address;
    this.filters = filters;
    this.#table.onPick = ({ name, selectors }) => {
      const chosen = selectors && selectors !== address.get("service");
      address.set({ service: chosen ? selectors : "", "service-name": chosen ? name : "", zoom: "" });
    };
  }

  /** @param {TimelineData} data */
  show({ points, series = [] }) {
    const observed = points.reduce((sum, point) => sum + point.observed_us, 0);
    /**
     * A column's rows share a scale, so that the large stand out.
     * @param {string} title
     * @param {string} help
     * @param {(of: (field: UsageField) => number, observed: number) => number} figure
     * @param {(value: number) => string} format
     * @returns {import("./table.js").Column<SeriesData>}
     */
    const trend = (title, help, figure, format) => {
      const over = (/** @type {SeriesData} */ row) =>
        points.map((point, place) => figure((field) => row.points[field][place], point.observed_us || Infinity));
      const peak = Math.max(1e-9, ...series.map((row) => Math.max(...over(row))));
      const key = (/** @type {SeriesData} */ row) => figure((field) => row.total[field], observed || Infinity);
      const cell = (/** @type {SeriesData} */ row) =>
        element("span", "trend", element("span", "", format(key(row))), sparkline(title.toLowerCase(), points, over(row).map((value) => value / peak)));
      return { title, help, key, cell };
    };
    const cpu = trend("CPU", "Busy CPUs, on average", (of, time) => of("cpu_us") / time, formatAverage);
    const waiting = trend(
      "Waiting",
      "Threads that were blocked or waited for a CPU, on average. Waiting for work is left out",
      (of, time) => (of("runnable_us") + of("blocked_us") - of("idle_us")) / time,
      formatAverage,
    );
    const memory = trend("Memory", "Resident at the end of the range", (of) => of("memory_bytes"), (bytes) => formatValue(bytes, "bytes"));
    const type = this.address.get("type");
    (type === "memory" ? memory : ["", "cpu", "wall"].includes(type) ? cpu : waiting).sorts = true;
    const by = this.address.get("by") || "service";
    const matches = matchTexts(this.address.get("search"), series.map((row) => row.name));
    this.#table.show(
      [
        { title: by[0].toUpperCase() + by.slice(1), key: (row) => row.name, style: "text name wide" },
        cpu,
        waiting,
        ...(series.some((row) => row.total.memory_bytes > 0) ? [memory] : []),
      ],
      series.filter((_, place) => matches[place]),
      this.address.get("service"),
    );
  }

  /** @param {import("./feed.js").Feed<WhyData>} feed */
  showFindings({ answer, problem }) {
    const heading = element("h2", "", this.address.get("service-name") || "All services");
    const findings = (answer?.findings ?? []).map((finding) => {
      const label = { stalls: "Show the stalls", diff: "Show what grew" }[finding.command] ?? "Show the flame graph";
      return element("div", "finding", element("p", "", inThisZone(finding.text)), button("plain", label, () => this.#follow(finding)));
    });
    const calm = answer && findings.length === 0 ? "Nothing stands out." : "";
    patch(part("findings"), [heading, element("p", "quiet", answer?.summary ?? (problem || "Looking…")), ...findings, element("p", "", calm)]);
  }

  /** @param {FindingData} finding */
  #follow({ command, options, whole_machine, function: name }) {
    /** @type {Record<string, string | string[]>} */
    const changes = { ...(whole_machine ? this.filters.cleared() : {}), ...NO_STEP };
    const fields = new URLSearchParams(options);
    for (const field of fields.keys()) changes[field] = fields.getAll(field).map((value) => value || "1");
    if (fields.has("killed")) changes.type = "memory";
    const stalls = command === "stalls";
    this.address.set({ ...changes, view: stalls ? "stalls" : "flame", search: stalls ? "" : name });
  }
}
