// A click on a heading sorts its table. Empty entries stay last.
const naturalOrder = new Intl.Collator(undefined, { numeric: true }).compare;

for (const heading of document.querySelectorAll("table.sortable th")) {
  heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const body = heading.closest("table").tBodies[0];
    const compare = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      const order = a.dataset.value ? a.dataset.value - b.dataset.value : naturalOrder(a.textContent, b.textContent);
      return direction * order;
    };
    body.append(...[...body.rows].sort(compare));
  });
}
