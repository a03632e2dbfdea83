// Sorting and filtering for the page's tables, which read as well without it.
"use strict";

const ROWS_WORTH_A_FILTER = 15;

// Numbers sort by what they stand for, not by how they are rounded, and what is missing goes last.
function sortRows(table, heading) {
  const isNumber = heading.classList.contains("number");
  const order = heading.getAttribute("aria-sort");
  const descends = order ? order === "ascending" : isNumber;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const entries = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: isNumber ? Number(cell.dataset.value) : cell.textContent };
  });
  entries.sort((a, b) => {
    const ahead = isNumber ? a.key - b.key : a.key.localeCompare(b.key);
    return Number.isNaN(a.key) - Number.isNaN(b.key) || (descends ? -ahead : ahead) || 0;
  });
  table.tBodies[0].append(...entries.map(({ row }) => row));
}

function addFilter(table) {
  const rows = [...table.tBodies[0].rows];
  const box = document.createElement("input");
  Object.assign(box, { type: "search", className: "filter" });
  box.placeholder = `Filter ${rows.length} rows`;
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase();
    const holdsWords = (cell) => cell.textContent.toLowerCase().includes(words);
    for (const row of rows) row.hidden = ![...row.cells].some(holdsWords);
  });
  table.parentNode.before(box);
}

for (const table of document.querySelectorAll("table")) {
  for (const heading of table.tHead.rows[0].cells) {
    heading.tabIndex = 0;
    heading.addEventListener("click", () => sortRows(table, heading));
    heading.addEventListener("keydown", ({ key }) => key === "Enter" && sortRows(table, heading));
  }
  if (table.tBodies[0].rows.length > ROWS_WORTH_A_FILTER) addFilter(table);
}
