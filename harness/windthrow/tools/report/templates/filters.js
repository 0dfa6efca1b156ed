const form = document.getElementById("filters");
const cells = [...document.querySelectorAll(".cell")];

function applyFilters() {
  const formData = new FormData(form);
  const terms = formData.get("text").toLowerCase().split(/\s+/);
  const verdicts = formData.getAll("verdict");
  for (const cell of cells) {
    const text = cell.dataset.text.toLowerCase();
    cell.hidden = !(
      terms.every((term) => text.includes(term)) &&
      (!verdicts.length || verdicts.includes(cell.dataset.verdict)) &&
      ["", cell.dataset.trainer].includes(formData.get("trainer")) &&
      formData.getAll("only").every((name) => cell.classList.contains(name))
    );
  }
  for (const group of document.querySelectorAll("tbody, #others")) {
    group.hidden = !group.querySelector(".cell:not([hidden])");
  }
  for (const night of document.querySelectorAll("th.night")) {
    const rows = [...night.closest("table").querySelectorAll(".cell")];
    const isEmpty = !rows.some((row) => !row.hidden && row.cells[night.cellIndex].firstChild);
    if (night.hidden !== isEmpty) {
      for (const row of [night.parentElement, ...rows]) row.cells[night.cellIndex].hidden = isEmpty;
    }
  }
  const visibleCount = cells.filter((cell) => !cell.hidden).length;
  form.querySelector("output").textContent = visibleCount < cells.length ? `${visibleCount} of ${cells.length} cells` : "";
}

function restoreFilters() {
  const params = new URLSearchParams(location.hash.slice(1));
  for (const field of form.querySelectorAll("[name]")) {
    if (field.type === "checkbox") field.checked = params.has(field.name, field.value);
    else field.value = params.get(field.name) ?? "";
  }
  form.trainer.selectedIndex = Math.max(form.trainer.selectedIndex, 0);
  applyFilters();
}

form.hidden = false;
form.addEventListener("input", () => {
  applyFilters();
  history.replaceState(null, "", `#${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`);
});
form.addEventListener("submit", (event) => event.preventDefault());
for (const name of ["pageshow", "hashchange"]) addEventListener(name, restoreFilters);
