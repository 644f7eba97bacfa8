const collator = new Intl.Collator(undefined, { numeric: true });

function compare(left, right) {
  const difference = left && right ? Number(left) - Number(right) : NaN;
  return Number.isNaN(difference) ? collator.compare(left, right) : difference;
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
    const key = (row) => row.cells[heading.cellIndex].dataset.key ?? row.cells[heading.cellIndex].textContent;
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    body.append(...[...body.rows].sort((left, right) => sign * compare(key(left), key(right))));
  });
}
