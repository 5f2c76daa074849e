/* exported cellAt, useCells, drawBlocks, columnClass, drawCell */

/**
 * What `cells.rs` writes. A number that stands for text is an index into the cells.
 * @typedef {{ text: string, tone: string, rank: number | null }} Cell
 * @typedef {[string, string, number | null][]} Cells
 * @typedef {{ key: string, title: string, kind: "number" | "name" | "word", dispensable: number,
 *   cells: number[] }} Column
 * @typedef {{ heading?: number, paragraph?: number, list?: number[][], table?: Column[],
 *   code?: number }} Block
 */

/** @type {Cell[]} */
let allCells = [];

/** @param {Cells} cells */
function useCells(cells) {
  allCells = cells.map(([text, tone, rank]) => ({ text, tone, rank }));
}

/** @param {number} index */
function cellAt(index) {
  return allCells[index];
}

/** @param {Column} column */
function columnClass({ key, kind, dispensable }) {
  return `${kind} ${key === "says" ? key : ""} ${dispensable ? "spare" : ""}`;
}

/**
 * @param {Column} column
 * @param {number} row
 */
function drawCell(column, row) {
  const { text, tone } = cellAt(column.cells[row]);
  return element("td", { class: `${columnClass(column)} ${tone}` }, ...(column.kind === "name" ? [text] : prose(text)));
}

/** @param {Column[]} columns */
function drawTable(columns) {
  const heads = columns.map((column) =>
    element(column.title ? "th" : "td", { class: columnClass(column) }, column.title),
  );
  const rows = columns[0].cells.map((_, row) => element("tr", {}, ...columns.map((column) => drawCell(column, row))));
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...rows));
  return element("div", { class: "scroll", tabindex: 0 }, table);
}

/** What a command prints, as HTML.
 * @param {Block[]} blocks */
function drawBlocks(blocks) {
  /**
   * @param {string} tag
   * @param {number} index
   */
  const toned = (tag, index) => element(tag, { class: cellAt(index).tone }, ...prose(cellAt(index).text));
  return blocks.map(({ heading, paragraph, list, table, code }) => {
    if (table) return drawTable(table);
    if (list) {
      const items = list.map(([lead, text]) => element("li", {}, toned("span", lead), " ", toned("span", text)));
      return element("ul", { class: "items" }, ...items);
    }
    if (heading !== undefined) return toned("h3", heading);
    return paragraph === undefined ? element("pre", {}, cellAt(code ?? 0).text) : toned("p", paragraph);
  });
}
