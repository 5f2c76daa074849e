/* exported Sheet, Table, badge */

/** A column this dispensable is only shown once its row is opened. */
const IN_DIALOG = 9;
const BLANK = { text: "", tone: "", rank: null };

/** Columns of equal length. A row is its index. */
class Sheet {
  /** @param {{ columns: Column[], name?: (number | null)[], kernel?: (number | null)[] }} data */
  constructor({ columns, name = [], kernel = [] }) {
    this.columns = columns;
    this.name = name;
    this.kernel = kernel;
    this.rows = columns[0].cells.map((_, row) => row);
    this.byKey = new Map(columns.map((column) => [column.key, column.cells]));
  }

  /**
   * @param {string} key
   * @param {number} row
   * @returns {Cell}
   */
  cell(key, row) {
    const cells = this.byKey.get(key);
    return cells ? cellAt(cells[row]) : BLANK;
  }

  /** How often each text of a column occurs.
   * @param {string} key */
  tally(key) {
    /** @type {Map<string, number>} */
    const counts = new Map();
    for (const index of this.byKey.get(key) ?? []) {
      const { text } = cellAt(index);
      counts.set(text, (counts.get(text) ?? 0) + 1);
    }
    return counts;
  }
}

/** @param {Cell} mark */
function badge({ text, tone }) {
  return text ? [element("span", { class: `mark ${tone}` }, text)] : [];
}

/** False if no cell is known.
 * @param {Column} column */
function saysSomething({ cells }) {
  return cells.length === 0 || [...new Set(cells)].some((at) => !["", "?", "-"].includes(cellAt(at).text));
}

/** Sorts all of a sheet's rows, and draws one page of them. Its order and page are in the address. */
class Table {
  /**
   * @param {string} id
   * @param {Sheet} sheet
   * @param {number} pageSize
   * @param {(row: number) => (() => void) | null} opener What a click on a row's name does.
   * @param {string | null} [given] The key of the column that the rows come sorted by.
   */
  constructor(id, sheet, pageSize, opener, given) {
    this.id = id;
    this.sheet = sheet;
    this.pageSize = pageSize;
    this.opener = opener;
    const columns = sheet.columns.filter((column) => column.dispensable < IN_DIALOG && (column.key === given || saysSomething(column)));
    this.columns = columns.map((column) => (column.key === given ? { ...column, dispensable: 0 } : column));
    const first = this.columns.find((column) => column.key === given);
    this.given = first ? Table.firstOrder(first) : "";
    this.order = this.given;
    this.sorted = sheet.rows;
    /** @type {number[]} */
    this.shown = [];
    /** @type {number[]} */
    this.drawn = [];
    this.page = 0;
    this.body = element("tbody", {});
    this.status = element("span", { role: "status" });
    this.heads = this.columns.map((column) => {
      const title = column.key ? action(() => this.sortBy(column), column.title) : column.title;
      return element(column.title ? "th" : "td", { class: columnClass(column) }, title);
    });
    this.turners = [action(() => this.turn(-1), "Previous"), action(() => this.turn(1), "Next")];
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...this.heads)), this.body);
    this.frame = element("div", { class: "scroll paged", tabindex: 0 }, table);
    byId(id).replaceChildren(this.frame, element("div", { class: "pager" }, ...this.turners, this.status));
    addEventListener("resize", () => this.fit());
  }

  /** Hides the most dispensable columns, until the table fits. A row's dialog has them all. */
  fit() {
    const rows = [...this.frame.querySelectorAll("tr")];
    /** @type {(at: number, isHidden: boolean) => void} */
    const hide = (at, isHidden) => rows.forEach((row) => row.children[at].toggleAttribute("hidden", isHidden));
    const spare = [...this.columns.keys()].filter((at) => this.columns[at].dispensable > 0);
    spare.sort((a, b) => this.columns[b].dispensable - this.columns[a].dispensable || b - a).forEach((at) => hide(at, false));
    for (const at of spare) if (this.frame.scrollWidth > this.frame.clientWidth) hide(at, true);
  }

  /** The worst first, as with `--sort`. A leading `-` is descending.
   * @param {Column} column */
  static firstOrder({ key, kind }) {
    return kind === "number" && key !== "occupancy" ? `-${key}` : key;
  }

  /** @param {Column} column */
  sortBy(column) {
    const opposite = { [column.key]: `-${column.key}`, [`-${column.key}`]: column.key };
    address.set({ [`${this.id}-sort`]: opposite[this.order] ?? Table.firstOrder(column), [`${this.id}-page`]: "" });
  }

  /** @param {number} step */
  turn(step) {
    const page = this.page + step;
    if (page < 0 || page * this.pageSize >= this.shown.length) return;
    address.set({ [`${this.id}-page`]: page ? `${page + 1}` : "" });
    const covered = Math.max(0, byId("controls").getBoundingClientRect().bottom);
    if (this.frame.getBoundingClientRect().top < covered) this.frame.scrollIntoView();
  }

  /** Unknown values stay last. */
  sort() {
    const [key, sign] = this.order.startsWith("-") ? [this.order.slice(1), -1] : [this.order, 1];
    const column = this.columns.find((each) => each.key === key);
    if (!column || this.order === this.given) return this.sheet.rows;
    const cells = column.cells.map(cellAt);
    const isRanked = column.kind === "number" || cells.some((cell) => cell.rank !== null);
    const values = cells.map((cell) => (isRanked ? cell.rank : cell.text));
    return [...this.sheet.rows].sort((first, second) => {
      const [a, b] = [values[first], values[second]];
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return a === b ? 0 : a < b ? -sign : sign;
    });
  }

  /** @param {(row: number) => boolean} keep */
  draw(keep) {
    const order = address.get(`${this.id}-sort`) || this.given;
    if (order !== this.order) {
      this.order = order;
      this.sorted = this.sort();
    }
    this.columns.forEach(({ key }, at) => {
      const direction = key && { [key]: "ascending", [`-${key}`]: "descending" }[order];
      if (direction) this.heads[at].setAttribute("aria-sort", direction);
      else this.heads[at].removeAttribute("aria-sort");
    });
    this.shown = this.sorted.filter(keep);
    const [total, all] = [this.shown.length, this.sorted.length];
    const last = Math.max(0, Math.ceil(total / this.pageSize) - 1);
    this.page = Math.min(last, Math.max(0, (parseInt(address.get(`${this.id}-page`)) || 1) - 1));
    const first = this.page * this.pageSize;
    const rows = this.shown.slice(first, first + this.pageSize);
    // Rows that stay keep the focus, which a closing dialog hands back to them.
    if (rows.join() !== this.drawn.join()) this.body.replaceChildren(...rows.map((row) => this.drawRow(row)));
    this.drawn = rows;
    this.fit();
    const range = total ? `${count(first + 1)}–${count(first + rows.length)} of ${count(total)}` : "None";
    this.status.textContent = total < all ? `${range} (${count(all)} without the filters)` : range;
    this.turners.forEach((button, at) => {
      // A button that is disabled outright would drop the focus.
      button.setAttribute("aria-disabled", String(this.page === [0, last][at]));
      button.hidden = last === 0;
    });
  }

  /** @param {number} row */
  drawRow(row) {
    const open = this.opener(row);
    const cells = this.columns.map((column) => {
      const node = drawCell(column, row);
      if (column.key === "says") node.replaceChildren(element("div", {}, ...node.childNodes));
      if (column.kind !== "name" || !open) return node;
      const name = action(open, ...node.childNodes);
      node.append(element("div", { class: "opens" }, ...badge(this.sheet.cell("mark", row)), name));
      return node;
    });
    return element("tr", {}, ...cells);
  }
}
