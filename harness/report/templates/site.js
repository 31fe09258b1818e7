"use strict";

function filter() {
  const model = document.getElementById("model")?.value.trim().toLowerCase() ?? "";
  const benchmark = document.getElementById("benchmark")?.value ?? "";
  for (const part of document.querySelectorAll("[data-benchmark]")) {
    part.hidden = benchmark !== "" && part.dataset.benchmark !== benchmark;
  }
  for (const section of document.querySelectorAll("section, #overview")) {
    const target = section.querySelector("[data-targets]")?.value ?? "";
    for (const row of section.querySelectorAll("[data-name], [data-target]")) {
      const named = (row.dataset.name ?? "").toLowerCase().includes(model);
      row.hidden = !named || (target !== "" && row.dataset.target !== target);
    }
    const empty = section.querySelector(".empty");
    if (empty) empty.hidden = section.querySelector("[data-name]:not([hidden])") !== null;
  }
}

function closeMenus(event) {
  for (const menu of document.querySelectorAll("nav details[open]")) {
    if (event.key === "Escape") menu.firstElementChild.focus();
    else if (event.key || menu.contains(event.target)) continue;
    menu.open = false;
  }
}

// Scores start from the best, ranks and names from the first. Rows with no value stay last.
function sort(heading) {
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows];
  const cell = (row) => row.cells[heading.cellIndex];
  const numeric = rows.some((row) => "order" in cell(row).dataset);
  const key = (row) => (numeric ? cell(row).dataset.order : cell(row).textContent.trim()) || null;
  const previous = heading.getAttribute("aria-sort");
  const lowFirst = heading.textContent === "Rank" || heading.closest("[data-rising]") !== null;
  const rising = previous ? previous === "descending" : !numeric || lowFirst;
  rows.sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === null || b === null) return (a === null) - (b === null);
    return (rising ? 1 : -1) * (numeric ? a - b : a.localeCompare(b, "en", { numeric: true }));
  });
  body.append(...rows);
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
}

for (const button of document.querySelectorAll(".ranking thead button")) {
  button.addEventListener("click", () => sort(button.parentElement));
}
document.addEventListener("keydown", closeMenus);
document.addEventListener("click", closeMenus);
document.addEventListener("input", filter);
document.addEventListener("change", filter);
window.addEventListener("pageshow", filter);
