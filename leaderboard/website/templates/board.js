// The view (search, filters and sorting) is kept in the URL, so it survives reloading, going back and sharing.
const form = document.querySelector(".filters");
const tables = [...document.querySelectorAll(".ranking")].map((element) => ({
  element,
  rows: [...element.tBodies[0].rows], // In the order of their scores, which data-beaten-by refers to.
}));
const allRows = tables.flatMap((table) => table.rows);
const SCORE_TOLERANCE = 1e-12;

function show() {
  const view = new URLSearchParams(location.search);
  for (const table of tables) {
    for (const row of table.rows) row.hidden = !matches(row.dataset);
    rerank(table.rows);
    sort(table, view.get(table.element.id));
  }
  const shown = allRows.filter((row) => !row.hidden).length;
  form.querySelector("output").value = shown < allRows.length ? `${shown} of ${allRows.length} rows` : "";
}

function matches({ method, encoder, readout, supervision }) {
  const text = `${method} ${encoder} ${readout}`.toLowerCase();
  return (
    form.elements.q.value.toLowerCase().split(/\s+/).every((word) => text.includes(word)) &&
    [readout, ""].includes(form.elements.readout.value) &&
    [supervision, ""].includes(form.elements.supervision.value)
  );
}

// The paired tests were done when the page was built. This counts their outcomes among the rows that are shown.
function rerank(rows) {
  const ranked = rows
    .map((row, number) => ({
      row,
      number: String(number),
      score: Number(row.querySelector(".score").dataset.value),
      beatenBy: new Set(row.dataset.beatenBy.split(" ")),
    }))
    .filter(({ row }) => !row.hidden && row.matches(".ranked"));
  const count = (test) => ranked.filter(test).length;
  for (const { row, number, score, beatenBy } of ranked) {
    const best = 1 + count((other) => beatenBy.has(other.number));
    const worst = ranked.length - count((other) => other.beatenBy.has(number));
    row.querySelector(".rank span").textContent = 1 + count((other) => other.score > score + SCORE_TOLERANCE);
    row.querySelector(".range span").textContent = best === worst ? best : `${best}–${worst}`;
  }
}

// `order` is a column's heading, with a minus sign in front for descending order.
function sort({ element, rows }, order) {
  const headings = [...element.tHead.rows[0].cells];
  const chosen = headings.find((heading) => heading.textContent === order?.replace(/^-/, ""));
  const descending = !chosen || order.startsWith("-");
  for (const heading of headings) heading.removeAttribute("aria-sort");
  (chosen ?? element.querySelector("th.score")).setAttribute("aria-sort", descending ? "descending" : "ascending");

  const value = (row) => row.cells[chosen.cellIndex].dataset.value;
  const compare = (a, b) => (chosen.matches(".name, .text") ? value(a).localeCompare(value(b)) : value(a) - value(b));
  const emptyLast = (a, b) => (value(a) === "") - (value(b) === "");
  const sorted = chosen ? [...rows].sort((a, b) => emptyLast(a, b) || (descending ? -1 : 1) * compare(a, b)) : rows;
  element.tBodies[0].append(...sorted);
}

function saveView(changes) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(null, "", url);
  show();
}

function restoreView() {
  const view = new URLSearchParams(location.search);
  for (const field of form.querySelectorAll("[name]")) {
    field.value = view.get(field.name) ?? "";
    if (field.selectedIndex < 0) field.value = ""; // The URL names an option that this board lacks.
  }
  show();
}

if (form) {
  for (const select of form.querySelectorAll("select")) {
    const values = new Set(allRows.filter((row) => row.matches(".ranked")).map((row) => row.dataset[select.name]));
    select.parentElement.hidden = values.size < 2;
    select.append(...[...values].filter(Boolean).sort().map((value) => new Option(value, value)));
  }
  form.addEventListener("input", () => saveView(Object.fromEntries(new FormData(form))));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  for (const button of document.querySelectorAll(".ranking thead button")) {
    button.addEventListener("click", () => {
      const heading = button.parentElement;
      const current = heading.getAttribute("aria-sort");
      const descending = current ? current === "ascending" : heading.matches(".number, .score");
      saveView({ [heading.closest("table").id]: (descending ? "-" : "") + heading.textContent });
    });
  }
  restoreView();
  addEventListener("pageshow", restoreView);
  addEventListener("popstate", restoreView);
}

for (const region of document.querySelectorAll(".scroll")) {
  const hint = region.previousElementSibling;
  new ResizeObserver(() => (hint.hidden = region.scrollWidth <= region.clientWidth)).observe(region);
}
