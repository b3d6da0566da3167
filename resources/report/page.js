// A click on a heading sorts its table. Empty entries stay last.
const naturalOrder = new Intl.Collator(undefined, { numeric: true }).compare;
const textOf = (cell) => cell.textContent.replaceAll(/(?<=\d),(?=\d)/g, "");

for (const heading of document.querySelectorAll("table.sortable th")) {
  heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    const body = heading.closest("table").tBodies[0];
    const compare = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      const order = a.dataset.value ? a.dataset.value - b.dataset.value : naturalOrder(textOf(a), textOf(b));
      return direction * order;
    };
    body.append(...[...body.rows].sort(compare));
  });
}

// A link may lead into a folded part.
function unfold(address) {
  const target = document.getElementById(decodeURIComponent(address.slice(1)));
  for (let part = target?.closest("details"); part; part = part.parentNode.closest("details")) part.open = true;
}
addEventListener("click", ({ target }) => unfold(target.closest("a[href]")?.getAttribute("href") ?? ""));
unfold(location.hash);

// Names in figures become links here, so that each figure is the same as its file.
const addresses = new Map([...document.querySelectorAll("a.name")].map((link) => [link.textContent, link.hash]));
for (const label of document.querySelectorAll("figure text")) {
  if (!addresses.has(label.textContent)) continue;
  const link = document.createElementNS(label.namespaceURI, "a");
  link.setAttribute("href", addresses.get(label.textContent));
  link.tabIndex = -1;
  label.replaceWith(link);
  link.append(label);
}
