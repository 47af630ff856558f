import { element } from "./dom.js";
import { formatCount } from "./units.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key numbers sort largest first, text from A
 * @property {(row: Row) => Node | string} [cell] the key, if left out
 * @property {(row: Row) => number} [bar] from 0 to 1, drawn behind the cell
 * @property {string} [style] a class of page.css
 */

const MOST_ROWS = 300;

/**
 * A table that sorts by the column that is clicked.
 * @template Row
 */
export class SortedTable {
  #sortedBy = "";

  /**
   * @param {HTMLElement} container
   * @param {(row: Row) => void} onPick
   */
  constructor(container, onPick) {
    this.container = container;
    this.onPick = onPick;
  }

  /**
   * @param {Column<Row>[]} columns the first sorts, until another is clicked
   * @param {Row[]} rows
   * @param {Row} [picked]
   */
  show(columns, rows, picked) {
    const sorter = columns.find((column) => column.title === this.#sortedBy) ?? columns[0];
    const headings = columns.map((column) => {
      const heading = element("th", column.style ?? "", element("button", "", column.title));
      if (column === sorter) heading.setAttribute("aria-sort", "other");
      heading.addEventListener("click", () => {
        this.#sortedBy = column.title;
        this.show(columns, rows, picked);
      });
      return heading;
    });
    const sorted = [...rows].sort((a, b) => compareKeys(sorter.key(a), sorter.key(b)));
    const lines = sorted.slice(0, MOST_ROWS).map((row) => this.#line(columns, row, row === picked));
    const head = element("thead", "", element("tr", "", ...headings));
    const more = rows.length > MOST_ROWS ? `${formatCount(rows.length - MOST_ROWS)} more: search to find them.` : "";
    const note = element("p", "quiet", rows.length === 0 ? "Nothing to list." : more);
    this.container.replaceChildren(element("table", "", head, element("tbody", "", ...lines)), note);
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row} row
   * @param {boolean} picked
   */
  #line(columns, row, picked) {
    const cells = columns.map((column) => {
      const cell = element("td", column.style ?? "", column.cell ? column.cell(row) : String(column.key(row)));
      if (column.bar) cell.style.backgroundSize = `${100 * column.bar(row)}% 70%`;
      if (column.style?.includes("text")) cell.title = cell.textContent ?? "";
      return cell;
    });
    const line = element("tr", picked ? "picked" : "", ...cells);
    line.tabIndex = 0;
    line.addEventListener("click", () => this.onPick(row));
    line.addEventListener("keydown", (event) => event.key === "Enter" && this.onPick(row));
    return line;
  }
}

/**
 * @param {number | string} a
 * @param {number | string} b
 */
function compareKeys(a, b) {
  return typeof a === "number" && typeof b === "number" ? b - a : a < b ? -1 : Number(a > b);
}
