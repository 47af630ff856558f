import { element, isTextSelected, patch } from "./dom.js";
import { spotUnder } from "./menu.js";
import { formatCount } from "./units.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key numbers sort largest first, text from A
 * @property {(row: Row) => Node | string} [cell] the key, if left out
 * @property {(row: Row) => number} [bar] from 0 to 1, drawn behind the cell
 * @property {string} [style] classes of page.css
 * @property {string} [help]
 * @property {boolean} [sorts] until another is clicked
 */

const MOST_ROWS = 300;

/**
 * A table that sorts by the column that is clicked, and the other way at a second click.
 * @template Row
 */
export class SortedTable {
  #sortedBy = "";
  #reversed = false;
  /** @type {((row: Row, column: string) => void) | null} */
  onPick = null;
  /** @type {((row: Row, spot: Spot) => void) | null} */
  onMenu = null;

  /**
   * @param {HTMLElement} container
   * @param {(row: Row) => string} identify the same for a row after a refresh
   */
  constructor(container, identify) {
    this.container = container;
    this.identify = identify;
    container.addEventListener("keydown", onRowKey);
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   * @param {string} picked a row's identity
   */
  show(columns, rows, picked = "") {
    const chosen = columns.find((column) => column.title === this.#sortedBy);
    const sorter = chosen ?? columns.find((column) => column.sorts) ?? columns[0];
    const reversed = chosen !== undefined && this.#reversed;
    const headings = columns.map((column) => {
      const heading = element("th", column.style ?? "", element("button", "", column.title));
      const isText = rows.length > 0 && typeof column.key(rows[0]) === "string";
      if (column === sorter) heading.setAttribute("aria-sort", isText === reversed ? "descending" : "ascending");
      if (column.help) heading.title = column.help;
      heading.onclick = () => {
        this.#reversed = column === sorter && !reversed;
        this.#sortedBy = column.title;
        this.show(columns, rows, picked);
      };
      return heading;
    });
    const sorted = [...rows].sort((a, b) => (reversed ? -1 : 1) * compareKeys(sorter.key(a), sorter.key(b)));
    const lines = sorted.slice(0, MOST_ROWS).map((row) => this.#line(columns, row, picked));
    // Tab stops at one row, and the arrow keys move on from there.
    const stop = lines.find((line) => line.dataset.key === picked) ?? lines[0];
    if (stop && this.onPick) stop.tabIndex = 0;
    const head = element("thead", "", element("tr", "", ...headings));
    const more = rows.length > MOST_ROWS ? `${formatCount(rows.length - MOST_ROWS)} more: search to find them.` : "";
    const note = element("p", "quiet", rows.length === 0 ? "Nothing to list." : more);
    patch(this.container, [element("table", "", head, element("tbody", "", ...lines)), note]);
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row} row
   * @param {string} picked
   */
  #line(columns, row, picked) {
    const cells = columns.map((column) => {
      const cell = element("td", column.style ?? "", column.cell ? column.cell(row) : String(column.key(row)));
      if (column.bar) cell.style.backgroundSize = `${100 * column.bar(row)}% 70%`;
      return cell;
    });
    const line = element("tr", this.identify(row) === picked ? "picked" : "", ...cells);
    line.dataset.key = this.identify(row);
    const { onPick, onMenu } = this;
    if (onMenu) line.oncontextmenu = (event) => isTextSelected() || (event.preventDefault(), onMenu(row, event));
    if (!onPick) return line;
    line.tabIndex = -1;
    line.onclick = ({ target, detail }) => {
      const cell = target instanceof Element ? target.closest("td") : null;
      if (detail === 0 || !isTextSelected()) onPick(row, cell ? columns[cell.cellIndex].title : "");
    };
    return line;
  }
}

/** @param {KeyboardEvent} event */
function onRowKey(event) {
  const line = event.target;
  if (!(line instanceof HTMLTableRowElement)) return;
  const next = { ArrowDown: line.nextElementSibling, ArrowUp: line.previousElementSibling }[event.key];
  if (next instanceof HTMLElement) next.focus();
  else if (event.key === "Enter") line.click();
  else if (event.key === "m") line.dispatchEvent(new MouseEvent("contextmenu", spotUnder(line)));
  else return;
  event.preventDefault();
}

/**
 * @param {number | string} a
 * @param {number | string} b
 */
function compareKeys(a, b) {
  return typeof a === "number" && typeof b === "number" ? b - a : a < b ? -1 : Number(a > b);
}
