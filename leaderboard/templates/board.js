const form = document.querySelector(".filters");
const entries = [...document.querySelectorAll("[data-method]")];
const rows = entries.filter((entry) => entry.matches("tr"));

function applyFilters() {
  const { method, supervision, readout } = Object.fromEntries(new FormData(form));
  for (const entry of entries) {
    const matches =
      entry.dataset.method.toLowerCase().includes(method.trim().toLowerCase()) &&
      [entry.dataset.supervision, ""].includes(supervision) &&
      [entry.dataset.readout, ""].includes(readout);
    entry.classList.toggle("filtered", !matches);
  }
  const shown = rows.filter((row) => !row.matches(".filtered")).length;
  form.querySelector("output").value = shown < rows.length ? `${shown} of ${rows.length} rows` : "";
}

function sortBy(heading) {
  const table = heading.closest("table");
  const current = heading.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : heading.matches(".number, .score");
  const value = (row) => row.cells[heading.cellIndex].dataset.value;
  const compare = heading.matches(".name, .text") ? (a, b) => value(a).localeCompare(value(b)) : (a, b) => value(a) - value(b);
  const body = table.tBodies[0];
  body.append(...[...body.rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const select of form.querySelectorAll("select")) {
  const values = new Set(rows.map((row) => row.dataset[select.name]).filter(Boolean));
  select.append(...[...values].sort().map((value) => new Option(value, value)));
}
form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
form.hidden = false;

for (const button of document.querySelectorAll("thead button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
