// Search reads the very elements that the page shows, so it finds all of their text and nothing else.

const detailTexts = new WeakMap();

/** `4155` finds 4,155, and the other way round. */
const searchable = (text) => text.toLowerCase().replaceAll(/(?<=\d),(?=\d{3})/g, "").replaceAll(/\s+/g, " ");

function textOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  const gap = node.matches("span, b, small") ? "" : " ";
  return gap + [...node.childNodes].map(textOf).join("") + gap;
}

function detailText(entry) {
  if (!detailTexts.has(entry)) {
    const records = entry.opening ? [entry.record, entry.opening] : [entry.record];
    detailTexts.set(entry, searchable(records.flatMap((record) => detailOf(entry, record).parts.map(textOf)).join(" ")));
  }
  return detailTexts.get(entry);
}

/** Return the rows that hold the typed text themselves, and those whose detail does. */
function searched(rows, typed) {
  const query = searchable(typed).trim();
  const { inRow = [], inDetail = [] } = Object.groupBy(rows, (row) => {
    if (!query || searchable(textOf(row)).includes(query)) return "inRow";
    return detailText(entryOfRow.get(row)).includes(query) ? "inDetail" : "nowhere";
  });
  return { inRow, inDetail };
}
