// The page of `oddflow report`. A moment is a time in milliseconds, or else the number of a record.

const SPAN = "rgba(214, 64, 47, 0.08)";
const FEWEST_ON_A_MAP = 8;
const SMALL_MARGIN = { l: 46, r: 4, t: 4, b: 18 };
const SHORT_TIMES = [
  { dtickrange: [null, 999], value: "%M:%S.%L" },
  { dtickrange: [1000, 59999], value: "%H:%M:%S" },
  { dtickrange: [60000, 36e5 * 6], value: "%H:%M" },
  { dtickrange: [36e5 * 6 + 1, 864e5 - 1], value: "%b %-d %H:%M" },
  { dtickrange: [864e5, null], value: "%b %-d" },
];

let data, details;
const view = { list: "incidents", sortBy: "score", descending: true, chosen: null };

const noun = () => (data.isLog ? "line" : "record");
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, name) => `${whole(count)} ${name}${count === 1 ? "" : "s"}`;
const scoreText = (score) => (score < 100 ? score.toFixed(1) : whole(Math.round(score)));
const timeText = (moment) => new Date(moment).toISOString().replace("T", " ").replace(/(\.000)?Z$/, "");
const momentText = (moment) => (data.isTimed ? timeText(moment) : `${noun()} ${whole(moment)}`);
// Times go to plotly as text, because it would shift numbers to the reader's time zone.
const onAxis = (moment) => (data.isTimed ? timeText(moment) : moment);
const recordTicks = () => ({ tickformat: ",d", ...(data.counts.records < 12 && { dtick: 1 }) });
const momentAxis = (settings) => axis("", { ...(data.isTimed ? { type: "date" } : recordTicks()), ...settings });
const pick = (values, flags, wanted = 1) => values.filter((_, index) => Math.min(flags[index], 1) === wanted);

function paddedRange(moments) {
  const [first, last] = [Math.min(...moments), Math.max(...moments)];
  const padding = Math.ceil((last - first) / 100) || 1;
  return [first - padding, last + padding];
}

function duration(milliseconds) {
  const units = [["days", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3]];
  const [unit, size] = units.find(([, size]) => milliseconds >= 2 * size) ?? ["ms", 1];
  return `${figure(milliseconds / size, milliseconds < 100 * size ? 2 : 4)} ${unit}`;
}

function showSummary() {
  const { records, scored, flagged, incidents } = data.counts;
  const partial = data.onlyFlagged || data.ranked;
  showFigures([
    [`${capital(noun())}s`, whole(records)],
    ["Flagged", partial ? whole(flagged) : percent(flagged, records), flagged ? "alert" : ""],
    ["Incidents", whole(incidents), incidents ? "alert" : ""],
    ["Highest score", scored ? scoreText(data.records[0].score) : "–"],
    ...(data.isTimed ? [["Period", duration(data.span[1] - data.span[0])]] : []),
  ]);
  if (data.isTimed) {
    byId("summary").append(` ${data.span.map((end) => timeText(end).slice(0, 16)).join(" to ")}.`);
    document.querySelector("footer").prepend("Times that came with a zone are shown in UTC. ");
  }
  const remedy = "For the whole picture, add --report to oddflow score.";
  if (data.onlyFlagged) note(`This file holds only flagged ${noun()}s, so the ordinary ones around them are missing. ${remedy}`);
  else if (data.ranked) note(`These ${noun()}s are ranked by score, as --top writes them, so their neighbours are unknown. ${remedy}`);
  if (scored && scored < records) byId("summary").append(` ${whole(records - scored)} had no score yet.`);
}

// The timeline

/** Scores do not saturate, so the axis is even up to the usual threshold and logarithmic beyond. */
const height = (score) => Math.asinh(Math.max(score, 0) / 4);

function scoreAxis(highest) {
  const top = height(Math.max(highest, data.distribution.threshold ?? 0, 4)) * 1.1;
  const ticks = [0];
  for (const tick of [2, 4, 10, 20, 50, 100, 300, 1e3, 1e4, 1e5, 1e6]) {
    if (height(tick) - height(ticks.at(-1)) > top / 10) ticks.push(tick);
  }
  return axis("score", { range: [0, top], fixedrange: true, tickvals: ticks.map(height), ticktext: ticks.map(whole) });
}

function stems(moments, scores, color) {
  const width = Math.min(4, 1.2 + 900 / data.timeline.moments.length);
  return {
    x: moments.flatMap((moment) => [onAxis(moment), onAxis(moment), null]),
    y: scores.flatMap((score) => [0, height(score), null]),
    mode: "lines",
    line: { color, width },
    hoverinfo: "skip",
  };
}

function timelineShapes() {
  const { threshold } = data.distribution;
  return [
    ...(threshold === null ? [] : [rule("y", height(threshold), COLOURS.soft)]),
    ...(view.chosen ? [rule("x", onAxis(view.chosen.moment), COLOURS.accent)] : []),
  ];
}

async function drawTimeline() {
  const { moments, scores, flagged, records } = data.timeline;
  const yaxis = scoreAxis(Math.max(...scores, ...data.incidents.map((incident) => incident.score)));
  const lasting = data.ranked ? [] : data.incidents.filter((incident) => incident.end > incident.start);
  const spans = {
    x: lasting.flatMap(({ start, end }) => [...[start, start, end, end].map(onAxis), null]),
    y: lasting.flatMap(() => [0, yaxis.range[1], yaxis.range[1], 0, null]),
    mode: "none",
    fill: "toself",
    fillcolor: SPAN,
    hoverinfo: "skip",
  };
  const tips = {
    x: moments.map(onAxis),
    y: scores.map(height),
    text: moments.map((moment, index) => {
      const among = records[index] > 1 ? `, the highest of ${whole(records[index])}; ${whole(flagged[index])} flagged` : "";
      return `${momentText(moment)}<br>score ${scoreText(scores[index])}${among}`;
    }),
    mode: "none",
    hoverinfo: "text",
  };
  const peaks = {
    x: data.incidents.map((incident) => onAxis(incident.moment)),
    y: data.incidents.map((incident) => height(incident.score)),
    text: data.incidents.map(({ incident, moment, score, reason }) =>
      `<b>Incident ${incident}</b>, score ${scoreText(score)}<br>${momentText(moment)}<br>${plain(reason.slice(0, 120))}`),
    customdata: data.incidents.map((incident) => incident.record),
    mode: "markers",
    marker: { size: data.incidents.length > 60 ? 6 : 9, color: COLOURS.alert, line: { color: "white", width: 1 } },
    hoverinfo: "text",
  };
  const ordinary = stems(pick(moments, flagged, 0), pick(scores, flagged, 0), "#a9b9d0");
  const alerts = stems(pick(moments, flagged), pick(scores, flagged), "#e58073");
  const thinned = records.some((count) => count > 1) ? "Each bar is the highest score of its stretch. " : "";
  const marked = data.incidents.length ? "Dots mark incidents: click one. " : "";
  if (!data.isTimed) byId("timeline-card").querySelector("h2").firstChild.data = `Score by ${data.ranked ? "rank" : noun()} `;
  byId("timeline-caption").textContent = `${thinned}${marked}Drag to zoom, double-click to return.`;
  const layout = { xaxis: momentAxis({ showgrid: false, range: paddedRange(data.span).map(onAxis) }), yaxis, shapes: timelineShapes() };
  chooseOnClick(await draw("timeline", [spans, ordinary, alerts, tips, peaks], layout));
}

function chooseOnClick(chart) {
  chart.on("plotly_click", ({ points: [point] }) => {
    const isThere = (entry) => entry.record === point.customdata;
    const list = ["incidents", "records"].find((name) => data[name].some(isThere));
    if (!list) return;
    byId("search").value = "";
    view.list = list;
    view.chosen = data[list].find(isThere);
    showList();
    showChosen();
    byId("list").querySelector(".chosen").scrollIntoView({ block: "nearest" });
  });
}

// The list of incidents or records

function listColumns() {
  const ofIncidents = view.list === "incidents";
  const when = ofIncidents ? "start" : "moment";
  const reason = (entry) => element("div",
    entry.reason || element("span.soft", entry.flagged ? "no reason given" : "not flagged"),
    entry.template && element("div.template", entry.template));
  return [
    { field: "score", title: "Score", kind: "number.score", cell: (entry) => element(`span.${entry.flagged ? "alert" : ""}`, scoreText(entry.score)) },
    data.isTimed
      ? { field: when, title: ofIncidents ? "Start" : "Time", kind: data.keyed ? "time.stacked" : "time", cell: (entry) => timeText(entry[when]).slice(0, 19) }
      : { field: when, title: data.ranked ? "Rank" : capital(noun()), kind: "number", cell: (entry) => whole(entry[when]) },
    data.keyed && { field: "key", title: "Key", kind: "text.key", cell: (entry) => entry.key },
    ofIncidents && { field: "count", title: "Flagged", kind: "number", cell: (entry) => whole(entry.count) },
    { field: "reason", title: "Reason", kind: "text.reason", cell: reason },
  ].filter(Boolean);
}

function matches(entry, query) {
  const detail = details[entry.record];
  const own = detail?.lines ? [detail.lines[detail.chosen]] : (detail?.cells.map((cell) => cell.value) ?? []);
  const texts = [entry.reason, entry.template, entry.key, momentText(entry.start), `incident ${entry.incident}`, ...own];
  return texts.some((text) => text.toLowerCase().includes(query));
}

function heading({ field, title, kind }) {
  const button = element("button", title);
  button.addEventListener("click", () => {
    view.descending = view.sortBy === field ? !view.descending : ["score", "count"].includes(field);
    view.sortBy = field;
    showList();
  });
  const cell = element(`th.${kind}`, button);
  if (view.sortBy === field) cell.setAttribute("aria-sort", view.descending ? "descending" : "ascending");
  return cell;
}

function listRow(entry, columns) {
  const row = element("tr", ...columns.map(({ kind, cell }) => element(`td.${kind}`, cell(entry))));
  row.tabIndex = 0;
  row.classList.toggle("chosen", entry === view.chosen);
  row.addEventListener("focus", () => {
    byId("list").querySelector(".chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    view.chosen = entry;
    showChosen();
  });
  row.addEventListener("keydown", (event) => {
    const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
    if (next) event.preventDefault();
    next?.focus();
  });
  return row;
}

function showList() {
  const columns = listColumns();
  if (!columns.some(({ field }) => field === view.sortBy)) Object.assign(view, { sortBy: "score", descending: true });
  const query = byId("search").value.trim().toLowerCase().replace(/…$/, "");
  const compare = (one, other) => (typeof one === "string" ? one.localeCompare(other, "en", { numeric: true }) : one - other);
  const entries = data[view.list].filter((entry) => matches(entry, query));
  entries.sort((one, other) => compare(one[view.sortBy], other[view.sortBy]) * (view.descending ? -1 : 1));
  const nothing = Object.assign(element("td.soft", "Nothing in this list matches."), { colSpan: columns.length });
  const rows = entries.length ? entries.map((entry) => listRow(entry, columns)) : [element("tr", nothing)];
  byId("list").tHead.replaceChildren(element("tr", ...columns.map(heading)));
  byId("list").tBodies[0].replaceChildren(...rows);
  for (const list of ["incidents", "records"]) byId(`show-${list}`).setAttribute("aria-selected", list === view.list);
}

function setUpList() {
  const listed = data.incidents.length;
  byId("show-incidents").textContent = listed < data.counts.incidents ? `Top ${listed} incidents` : counted(listed, "incident");
  byId("show-incidents").hidden = !listed;
  byId("show-records").textContent = `Top ${counted(data.records.length, noun())}`;
  for (const list of ["incidents", "records"]) {
    byId(`show-${list}`).addEventListener("click", () => {
      view.list = list;
      showList();
    });
  }
  byId("search").addEventListener("input", showList);
  view.list = listed ? "incidents" : "records";
  view.chosen = data[view.list][0];
  showList();
}

// The chosen incident or record

function showChosen() {
  const entry = view.chosen;
  const detail = details[entry.record];
  const isIncident = data.incidents.includes(entry);
  const lasted = data.isTimed && entry.end > entry.start ? ` over ${duration(entry.end - entry.start)}` : "";
  const facts = [
    entry.key,
    isIncident && entry.count > 1 && `${whole(entry.count)} flagged${lasted}`,
    `${isIncident && entry.count > 1 ? "peak" : "score"} ${scoreText(entry.score)} at ${momentText(entry.moment)}`,
  ];
  const title = isIncident ? `Incident ${entry.incident}` : `${capital(noun())} ${whole(entry.record)}`;
  byId("detail").querySelectorAll(".js-plotly-plot").forEach(Plotly.purge);
  byId("detail").replaceChildren(element("h2", title, " ", element("small", facts.filter(Boolean).join(" · "))));
  if (entry.reason) byId("detail").append(element("p.why.text", entry.reason));
  const drawn = detail ? (detail.lines ? showLines : showColumns)(detail) : showSilence(entry);
  return Promise.all([drawn, Plotly.relayout("timeline", { shapes: timelineShapes() })]);
}

function showSilence({ returned, start, end }) {
  const when = data.isTimed ? ` at ${timeText(end)}, after ${duration(end - start)}` : "";
  byId("detail").append(element("p", returned ? `It reported again${when}.` : "It was still silent at the end of the data."));
}

function showLines({ lines, records, flagged, chosen }) {
  const rows = lines.map((line, index) => {
    const text = line.replaceAll(/\x1b\[[0-9;]*m/g, "");
    const cells = [element("td.number.soft", whole(records[index])), element("td.text", text)];
    return element(`tr.${flagged[index] ? "flagged" : ""}.${index === chosen ? "chosen" : ""}`, ...cells);
  });
  const pane = element("div.scroll", element("table.lines", element("tbody", ...(data.ranked ? [rows[chosen]] : rows))));
  byId("detail").append(pane);
  pane.scrollTop = rows[chosen].offsetTop - Math.max(0, pane.clientHeight - rows[chosen].offsetHeight) / 2;
}

function gauge({ number, low, high }) {
  if (number === null || low === undefined) return null;
  // The usual range is the middle 30% of the track; whatever lies beyond is drawn in to fit.
  const away = number === low && low === high ? 0 : (2 * number - low - high) / (high - low);
  const offset = Math.abs(away) <= 1 ? 15 * away : Math.sign(away) * (50 - 35 / Math.sqrt(Math.abs(away)));
  const dot = element("i");
  dot.style.left = `${50 + offset}%`;
  return element("div.gauge", dot);
}

function showColumns(detail) {
  const charted = data.ranked || detail.records.length < 2 ? [] : detail.cells.filter((cell) => cell.around);
  charted.sort((one, other) => one.rank - other.rank);
  const pair = charted.length ? detail.pair : null;
  if (pair) charted.splice(4);
  const figures = charted.map((cell, index) => {
    const usual = cell.usual && element("span.soft", `  usual ${cell.usual}`);
    const caption = element("figcaption", element(`b.${cell.blamed ? "alert" : ""}`, cell.name), usual);
    const wide = (!pair && charted.length <= 2) || (index === 0 && charted.length % 2);
    return element(`figure.${wide ? "wide" : ""}`, caption, element("div"));
  });
  const rows = detail.cells.map((cell) => element(`tr.${cell.blamed ? "alert" : ""}`,
    element("td.text", cell.name), element("td.text", cell.value), element("td.soft", cell.usual), element("td", gauge(cell))));
  const headings = element("tr", ...["Column", "Value", "Usual", ""].map((title) => element("th", title)));
  const table = element("table", element("thead", headings), element("tbody", ...rows));
  const against = pair && element("figure.wide.pair",
    element("figcaption", element("b.alert", pair.names[1]), " against ", element("b", pair.names[0])), element("div"));
  byId("detail").append(element("div.scroll", element("div.charts", against, ...figures), table));
  const drawn = charted.map((cell, index) => drawColumn(figures[index].lastChild, cell, detail));
  return Promise.all([...drawn, pair && drawPair(against.lastChild, pair)]);
}

const hovertemplate = "%{x}<br>%{y}<extra></extra>";
const dots = (size, color) => ({ mode: "markers", marker: { size, color }, hovertemplate });
const valueAxis = () => axis("", { showgrid: false, nticks: 5, exponentformat: "SI" });

function ring(x, y, color) {
  const marker = { size: 11, color: "rgba(0,0,0,0)", line: { color, width: 1.5 } };
  return { x: [x], y: [y], mode: "markers", marker, hoverinfo: "skip" };
}

/** The last point is the record itself. */
function drawPair(target, { x, y, flagged }) {
  const traces = [
    { x: pick(x, flagged, 0), y: pick(y, flagged, 0), ...dots(4, COLOURS.plain) },
    { x: pick(x, flagged), y: pick(y, flagged), ...dots(4.5, COLOURS.alert) },
    ring(x.at(-1), y.at(-1), COLOURS.alert),
  ];
  return draw(target, traces, { xaxis: valueAxis(), yaxis: valueAxis(), margin: SMALL_MARGIN });
}

function drawColumn(target, { around, low, high, blamed }, { moments, records, flagged, chosen }) {
  // Records that are not in order of time have no course to draw, only neighbours in the file.
  const direction = Math.sign(moments.at(-1) - moments[0]);
  const stepsBack = moments.filter((moment, index) => (moment - moments[index - 1]) * direction < 0);
  const inOrder = data.isTimed && direction !== 0 && stepsBack.length < moments.length / 10;
  const x = inOrder ? moments.map(onAxis) : records;
  const course = inOrder ? { mode: "lines", line: { color: COLOURS.plain, width: 1.4 }, connectgaps: true } : {};
  const traces = [
    { x, y: around, ...dots(4, COLOURS.plain), ...course },
    blamed && { x: pick(x, flagged), y: pick(around, flagged), ...dots(4.5, COLOURS.alert) },
    ring(x[chosen], around[chosen], blamed ? COLOURS.alert : COLOURS.soft),
  ].filter(Boolean);
  const band = { type: "rect", xref: "paper", x0: 0, x1: 1, y0: low, y1: high, layer: "below" };
  const shapes = low === undefined ? [] : [{ ...band, fillcolor: "#e2f0e5", line: { color: "#c3ddc9", width: 1 } }];
  const { start, end } = view.chosen;
  if (inOrder && end > start) {
    const [x0, x1] = [Math.max(start, Math.min(...moments)), Math.min(end, Math.max(...moments))].map(onAxis);
    shapes.push({ type: "rect", yref: "paper", x0, x1, y0: 0, y1: 1, layer: "below", fillcolor: SPAN, line: { width: 0 } });
  }
  const ticks = inOrder ? { type: "date", tickformatstops: SHORT_TIMES, hoverformat: "%Y-%m-%d %H:%M:%S" } : recordTicks();
  const range = inOrder ? paddedRange(moments).map(onAxis) : paddedRange(records);
  const xaxis = axis("", { showgrid: false, nticks: Math.floor(target.clientWidth / 70), tickangle: 0, range, ...ticks });
  return draw(target, traces, { xaxis, yaxis: valueAxis(), shapes, margin: SMALL_MARGIN });
}

// What lies behind the alerts

function showCauses() {
  for (const { kind, title, counts } of data.causes) {
    const rows = counts.map(([name, count]) => {
      const button = Object.assign(element("button", name || "(empty)"), { title: name });
      button.addEventListener("click", () => {
        byId("search").value = name;
        showList();
        byId("list-card").scrollIntoView({ block: "nearest" });
      });
      const bar = element("div.bar");
      bar.style.width = `${(100 * count) / counts[0][1]}%`;
      const share = element("td.number.soft", percent(count, data.counts.flagged));
      return element("tr", element("td", button), element("td", bar), element("td.number", whole(count)), share);
    });
    const table = element(`table.bars.${data.isLog ? "long" : ""}`, element("tbody", ...rows));
    const card = element("section", element("h2", title, " ", element("small", `behind most flagged ${noun()}s`)), table);
    card.dataset.kind = kind;
    byId("causes").append(card);
  }
}

function drawDistribution() {
  const { edges, atLeast, threshold, choices, lowest } = data.distribution;
  const step = edges[1] - edges[0];
  const bars = {
    type: "bar",
    x: edges.map((edge) => edge + step / 2),
    y: atLeast.map((count, index) => count - (atLeast[index + 1] ?? 0)),
    width: step * 0.85,
    marker: { color: edges.map((edge) => (threshold !== null && edge + step / 2 > threshold ? "#e58073" : "#a9b9d0")) },
    hovertext: edges.map((edge, index) => (edge < lowest ? "" : `a threshold of ${edge} flags ${whole(atLeast[index])}`)),
    hoverinfo: "text",
  };
  const rows = choices.map(({ threshold, count, sensitivity }) => [figure(threshold, 4), whole(count), `${+sensitivity.toPrecision(2)}`]);
  fillNumbers(byId("thresholds"), ["Threshold", "Flags", "--sensitivity"], rows);
  byId("thresholds").tBodies[0].rows[choices.findIndex((choice) => choice.threshold === threshold)]?.classList.add("chosen");
  const tickvals = edges.filter((edge) => edge % 2 === 0);
  const decades = Math.max(1, Math.log10(Math.max(...bars.y)));
  return draw("distribution", [bars], {
    xaxis: axis("score", { tickvals, ticktext: tickvals.map((edge) => (edge === edges.at(-1) ? `${edge}+` : `${edge}`)), showgrid: false }),
    yaxis: axis(`${noun()}s`, { type: "log", dtick: 1, range: [-0.3, decades + 0.2], exponentformat: "SI" }),
    shapes: threshold === null || threshold > edges.at(-1) ? [] : [rule("x", threshold, COLOURS.soft)],
    hovermode: "x",
  });
}

async function drawMap() {
  const { x, y, moments, records, scores, flagged, labels, xTitle, yTitle } = data.map;
  byId("map-card").hidden = records.length < FEWEST_ON_A_MAP;
  if (byId("map-card").hidden) return;
  const reasons = new Map([...data.records, ...data.incidents].map((entry) => [entry.record, entry.reason]));
  const text = records.map((record, index) => [
    `${noun()} ${whole(record)}${scores[index] === null ? "" : `, score ${scoreText(scores[index])}`}`,
    labels?.[y[index] - 1],
    reasons.get(record)?.slice(0, 100),
  ].filter(Boolean).map(plain).join("<br>"));
  const columns = { x: x ?? moments.map(onAxis), y, text, customdata: records };
  const traces = [{ size: 4, color: COLOURS.plain, opacity: 0.45 }, { size: 6, color: COLOURS.alert, opacity: 0.8 }].map((marker, flag) => ({
    ...Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, pick(values, flagged, flag)])),
    mode: "markers",
    marker,
    hoverinfo: "text",
  }));
  const [ordinary, odd] = traces.map((trace) => whole(trace.y.length));
  byId("map-caption").textContent = `A sample: ${ordinary} ordinary ${noun()}s and, in red, ${odd} flagged.`;
  const yaxis = axis(yTitle, labels ? { tickformat: "d", ...(labels.length < 8 && { dtick: 1 }) } : {});
  chooseOnClick(await draw("map", traces, { xaxis: x ? axis(xTitle) : momentAxis(), yaxis }));
}

start(async (...loaded) => {
  [data, details] = loaded;
  showSummary();
  if (!data.counts.scored) {
    document.querySelector("main").hidden = true;
    return;
  }
  setUpList();
  showCauses();
  await drawTimeline();
  await Promise.all([showChosen(), drawMap(), drawDistribution()]);
});
