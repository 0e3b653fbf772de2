// The list of incidents or records. It is one tab stop, within which the arrow keys choose.

const LISTS = ["incidents", "records"];
const entryOfRow = new WeakMap();
const entryRows = () => [...byId("list").tBodies[0].rows].filter((row) => entryOfRow.has(row));
const listed = () => entryRows().map((row) => entryOfRow.get(row));

/** An incident's reason is that of its peak, and most of its records may name other columns. */
function blamedColumns({ columns = [], count }) {
  if (columns.length < 2 || count < 2) return null;
  const shares = columns.map(([name, records]) => `${name} in ${whole(records)}`);
  return element("div.blamed.soft", `Of ${whole(count)} flagged: ${shares.join(", ")}`);
}

function listColumns() {
  const ofIncidents = view.list === "incidents";
  const reason = (entry) => element("div",
    entry.reason || element("span.soft", entry.flagged ? "no reason given" : "not flagged"),
    blamedColumns(entry),
    entry.template && element("div.template", entry.template));
  const count = (entry) => (entry.count > 0 || ofIncidents ? whole(entry.count) : "");
  return [
    ofIncidents && { field: "incident", title: "No.", kind: "number.incident", cell: (entry) => `${entry.incident}` },
    { field: "score", title: "Score", kind: "number.score", cell: (entry) => element(`span.${entry.flagged ? "alert" : ""}`, scoreText(entry.score)) },
    data.isTimed
      ? { field: "start", title: ofIncidents ? "Start" : "Time", kind: "time", cell: (entry) => dayAndTime(entry.start) }
      : { field: "start", title: data.ranked ? "Rank" : capital(noun()), kind: "number.place", cell: (entry) => whole(entry.start) },
    data.keyed && { field: "key", title: "Key", kind: "text.key", cell: (entry) => entry.key },
    (ofIncidents || data.isLog) && { field: "count", title: "Flagged", kind: "number.count", cell: count },
    { field: "reason", title: "Reason", kind: "text.reason", cell: reason },
  ].filter(Boolean);
}

function dayAndTime(moment) {
  const [day, time] = timeText(moment).slice(0, 19).split(" ");
  return element("span", element("span.whole", day), " ", element("span.whole", time));
}

function heading({ field, title, kind }) {
  const sort = () => {
    view.descending = view.sortBy === field ? !view.descending : ["score", "count"].includes(field);
    view.sortBy = field;
    showList();
    byId("list").querySelector("[aria-sort] button").focus();
  };
  const cell = element(`th.${kind}`, button("button", sort, title));
  if (view.sortBy === field) cell.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
  return cell;
}

function listRow(entry, columns) {
  const row = element("tr", ...columns.map(({ kind, cell }) => element(`td.${kind}`, cell(entry))));
  entryOfRow.set(row, entry);
  return row;
}

function entriesOf(list) {
  if (!view.cause) return data[list].filter((entry) => !entry.example || entry === view.chosen);
  return data[list].filter(({ causes }) => causes.some(([title, name]) => title === view.cause[0] && name === view.cause[1]));
}

function showList() {
  const columns = listColumns();
  if (!columns.some(({ field }) => field === view.sortBy)) Object.assign(view, { sortBy: "score", descending: true });
  const compare = (one, other) => (typeof one === "string" ? one.localeCompare(other, "en", { numeric: true }) : one - other);
  const entries = entriesOf(view.list).sort((one, other) => compare(one[view.sortBy], other[view.sortBy]) * (view.descending ? -1 : 1));
  const remark = (text) => element("tr.remark", Object.assign(element("td.soft", text), { colSpan: columns.length }));
  const { inRow, inDetail } = searched(entries.map((entry) => listRow(entry, columns)), byId("search").value);
  const rows = [...inRow, ...(inDetail.length ? [remark("Found in the details of:"), ...inDetail] : [])];
  byId("list").tHead.replaceChildren(element("tr", ...columns.map(heading)));
  byId("list").tBodies[0].replaceChildren(...(rows.length ? rows : [remark("Nothing in this list matches.")]));
  for (const list of LISTS) byId(`show-${list}`).setAttribute("aria-pressed", list === view.list);
  byId("cause").hidden = !view.cause;
  byId("cause").firstElementChild.textContent = view.cause ? `${view.cause[0]}: ${view.cause[1] || "(empty)"}` : "";
  byId("list").parentNode.scrollTop = 0;
  markChosenRow({ scroll: false });
}

function markChosenRow({ scroll = true } = {}) {
  const rows = entryRows();
  const chosen = rows.find((row) => entryOfRow.get(row) === view.chosen);
  for (const row of rows) {
    row.classList.toggle("chosen", row === chosen);
    row.ariaCurrent = row === chosen ? "true" : null;
    row.tabIndex = row === (chosen ?? rows[0]) ? 0 : -1;
  }
  if (!chosen || !scroll) return;
  const pane = byId("list").parentNode; // Only this scrolls, and the page stays where it is.
  const top = chosen.offsetTop - byId("list").tHead.offsetHeight;
  pane.scrollTop = Math.min(top, Math.max(pane.scrollTop, chosen.offsetTop + chosen.offsetHeight - pane.clientHeight));
}

function moveInList(event) {
  const rows = entryRows();
  const place = rows.indexOf(event.target);
  const places = { ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: rows.length - 1, Enter: place, " ": place };
  if (place < 0 || !(event.key in places)) return;
  event.preventDefault();
  const row = rows[places[event.key]] ?? event.target;
  choose(entryOfRow.get(row));
  row.focus({ preventScroll: true });
}

function setUpList() {
  const incidents = data.incidents.length;
  const records = counted(entriesOf("records").length, data.isLog ? "message" : "record");
  byId("show-incidents").textContent = incidents < data.counts.incidents ? `Top ${incidents} incidents` : counted(incidents, "incident");
  byId("show-incidents").hidden = !incidents;
  byId("show-records").textContent = `Top ${records}`;
  const change = (changes) => () => {
    Object.assign(view, changes);
    showList();
  };
  for (const list of LISTS) byId(`show-${list}`).addEventListener("click", change({ list }));
  byId("cause").lastElementChild.addEventListener("click", change({ cause: null }));
  byId("cause").lastElementChild.addEventListener("click", () => byId(`show-${view.list}`).focus());
  byId("search").addEventListener("input", showList);
  byId("list").tBodies[0].addEventListener("keydown", moveInList);
  byId("list").tBodies[0].addEventListener("click", ({ target }) => {
    const entry = entryOfRow.get(target.closest("tr"));
    if (!entry) return;
    choose(entry);
    byId("detail").scrollIntoView({ block: "nearest" });
  });
  change({ list: incidents ? "incidents" : "records" })();
}
