// The chosen incident or record. Each part gives its elements, and what is left to do once they are on the page.

function showDetail(entry, record = entry.record) {
  const { parts, finish } = detailOf(entry, record);
  byId("detail").querySelectorAll(".js-plotly-plot").forEach(Plotly.purge);
  byId("detail").replaceChildren(...parts);
  return finish();
}

/** `record` is the entry's peak or, for an incident, its first record. A silence has none. */
function detailOf(entry, record) {
  const detail = details[record];
  const reason = detail?.reason ?? entry.reason;
  const title = isIncident(entry) ? `Incident ${entry.incident}` : `${capital(noun())} ${whole(record)}`;
  const pieces = [
    "closed" in entry && { parts: [element("p", outcome(entry))] },
    entry.history && historyChart(entry),
    detail && (detail.lines ? neighbouringLines(detail) : columnsOf(detail, entry)),
  ].filter(Boolean);
  const parts = [
    element("div.toolbar", headline(title, factsOf(entry, record)), entry.opening && startOrPeak(entry, record)),
    reason && element("p.why.text", reason),
    blamedColumns(entry),
    element("div.scroll", ...pieces.flatMap((piece) => piece.parts)),
  ];
  return { parts: parts.filter(Boolean), finish: () => Promise.all(pieces.map((piece) => piece.finish?.())) };
}

function factsOf(entry, record) {
  const detail = details[record];
  const [score, moment] = detail ? [detail.score ?? 0, detail.moments[detail.chosen]] : [entry.score, entry.moment];
  const several = entry.count > 1;
  const lasted = data.isTimed && entry.end > entry.start ? ` over ${duration(entry.end - entry.start)}` : "";
  const what = isIncident(entry) && several && record === entry.record ? "peak" : "score";
  const facts = [
    entry.key,
    several && (isIncident(entry) ? `${whole(entry.count)} flagged${lasted}` : `the highest of ${whole(entry.count)} flagged with this template`),
    `${what} ${scoreText(score)} at ${momentText(moment)}`,
    isIncident(entry) && data.isTimed && detail && `${noun()} ${whole(record)}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

function startOrPeak(entry, shown) {
  const choices = [["Start", entry.opening], ["Peak", entry.record]].map(([name, record]) => {
    const choice = button("button", () => {
      showDetail(entry, record);
      byId("detail").querySelector("[aria-pressed=true]").focus();
    }, name);
    choice.setAttribute("aria-pressed", record === shown);
    return choice;
  });
  return element("div.choices", ...choices);
}

function outcome({ kind, closed, start, end }) {
  if (!closed) return `It was still ${kind === "silent" ? "silent" : "going on"} at the end of the data.`;
  const after = data.isTimed ? `, after ${duration(end - start)}` : "";
  return `It ${kind === "silent" ? "reported again" : "ended"} at ${momentText(end)}${after}.`;
}

function neighbouringLines({ lines, records, flagged, chosen, session, bystander }) {
  const rows = lines.map((line, index) => {
    const text = bystander && index === chosen ? "(here the step was overdue)" : line.replaceAll(/\x1b\[[0-9;]*m/g, "");
    const cells = [element("td.number.soft", whole(records[index])), element("td.text", text)];
    return element(`tr.${flagged[index] ? "flagged" : ""}.${index === chosen ? "chosen" : ""}`, ...cells);
  });
  const table = element("table.lines", element("tbody", ...(data.ranked ? [rows[chosen]] : rows)));
  const finish = () => {
    const pane = table.parentNode;
    if (pane.querySelector("figure")) return; // The chart above the lines comes first.
    pane.scrollTop = table.offsetTop + rows[chosen].offsetTop - Math.max(0, pane.clientHeight - rows[chosen].offsetHeight) / 2;
  };
  return { parts: [session && element("p.soft.text", `The lines of ${session}`), table].filter(Boolean), finish };
}

function gauge({ number, low, high }) {
  if (number === null || low === undefined) return null;
  // The range is the middle 30% of the track; whatever lies beyond is drawn in to fit.
  const away = number === low && low === high ? 0 : (2 * number - low - high) / (high - low);
  const offset = Math.abs(away) <= 1 ? 15 * away : Math.sign(away) * (50 - 35 / Math.sqrt(Math.abs(away)));
  const dot = element("i");
  dot.style.left = `${50 + offset}%`;
  return element("div.gauge", dot);
}

function columnsOf(detail, entry) {
  const range = (cell) => cell.range && element("span.soft", `${cell.basis} `, element("span.whole", cell.range));
  // A measure of the stream is no fault of the record at which it showed.
  const charted = data.ranked || detail.records.length < 2 || entry.history ? [] : detail.cells.filter((cell) => cell.around);
  charted.sort((one, other) => one.rank - other.rank);
  const pair = charted.length ? detail.pair : null;
  if (pair) charted.splice(4);
  const figures = charted.map((cell, index) => {
    const caption = element("figcaption", element(`b.${cell.blamed ? "alert" : ""}`, cell.name), " ", range(cell));
    const wide = (!pair && charted.length <= 2) || (index === 0 && charted.length % 2);
    return element(`figure.${wide ? "wide" : ""}`, caption, element("div"));
  });
  const against = pair && element("figure.wide.pair",
    element("figcaption", element("b.alert", pair.names[1]), " against ", element("b", pair.names[0])), element("div"));
  const rows = detail.cells.map((cell) => element(`tr.${cell.blamed && !entry.history ? "alert" : ""}`,
    element("td.name", cell.name), element("td.name", cell.value), element("td", range(cell)), element("td", gauge(cell))));
  const headings = element("tr", ...["Column", "Value", "Range", ""].map((title) => element("th", title)));
  const finish = () => Promise.all([
    ...charted.map((cell, index) => drawColumn(figures[index].lastChild, cell, detail, entry)),
    pair && drawPair(against.lastChild, pair),
  ]);
  const table = element("table.cells", element("thead", headings), element("tbody", ...rows));
  return { parts: [element("div.charts", against, ...figures), table], finish };
}

function historyChart(entry) {
  const chart = element("div");
  const caption = element("figcaption", element("b.alert", entry.history.measure), " ", element("span.soft", "in each window, against what was expected"));
  return { parts: [element("div.charts", element("figure.wide.history", caption, chart))], finish: () => drawHistory(chart, entry) };
}
