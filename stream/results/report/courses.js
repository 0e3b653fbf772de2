// The small charts of the chosen incident or record: a column's course, two columns together, or a measure of windows.

const BAND = { fillcolor: "#e2f0e5", line: { color: "#c3ddc9", width: 1 } };
const SMALL_MARGIN = { l: 46, r: 4, t: 4, b: 18 };
const SHORT_TIMES = [
  { dtickrange: [null, 999], value: "%M:%S.%L" },
  { dtickrange: [1000, 59999], value: "%H:%M:%S" },
  { dtickrange: [60000, 36e5 * 6], value: "%H:%M" },
  { dtickrange: [36e5 * 6 + 1, 864e5 - 1], value: "%b %-d %H:%M" },
  { dtickrange: [864e5, null], value: "%b %-d" },
];

const dots = (size, color) => ({ mode: "markers", marker: { size, color }, hovertemplate: "%{x}<br>%{y}<extra></extra>" });
const valueAxis = (settings) => axis("", { showgrid: false, nticks: 5, exponentformat: "SI", ...settings });
const LINE = { mode: "lines", line: { color: COLOURS.plain, width: 1.4 }, connectgaps: true };

function ring(x, y, color) {
  const marker = { size: 11, color: "rgba(0,0,0,0)", line: { color, width: 1.5 } };
  return { name: "chosen", x: [x], y: [y], mode: "markers", marker, hoverinfo: "skip" };
}

/** Return the outline of each stretch in which something was expected. */
function expectedBand(x, [low, high]) {
  const stretches = [[]];
  x.forEach((_, index) => (low[index] === null || high[index] === null ? stretches.push([]) : stretches.at(-1).push(index)));
  const outline = (out, back) => stretches.filter((stretch) => stretch.length)
    .flatMap((stretch) => [...stretch.map((index) => out[index]), ...stretch.map((index) => back[index]).reverse(), null]);
  return { name: "expected", x: outline(x, x), y: outline(low, high), mode: "lines", fill: "toself", ...BAND, hoverinfo: "skip" };
}

/** Return the layout of a chart along `moments`, which are times or else numbers of records, with the incident shaded. */
function courseLayout(target, moments, areTimes, { start, end }) {
  const placed = areTimes ? timeText : (moment) => moment;
  const [first, last] = [Math.max(start, Math.min(...moments)), Math.min(end, Math.max(...moments))];
  const shade = { type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", fillcolor: SPAN, line: { width: 0 } };
  const ticks = areTimes ? { type: "date", tickformatstops: SHORT_TIMES, hoverformat: "%Y-%m-%d %H:%M:%S" } : recordTicks();
  const range = paddedRange(moments).map(placed);
  return {
    xaxis: axis("", { showgrid: false, nticks: Math.floor(target.clientWidth / 70), tickangle: 0, range, ...ticks }),
    yaxis: valueAxis(),
    shapes: areTimes === data.isTimed && last > first ? [{ ...shade, x0: placed(first), x1: placed(last) }] : [],
    margin: SMALL_MARGIN,
  };
}

function drawColumn(target, { around, band, low, high, basis, blamed }, { moments, records, flagged, chosen }, entry) {
  // Records that are not in order of time have no course to draw, only neighbours in the file.
  const direction = Math.sign(moments.at(-1) - moments[0]);
  const stepsBack = moments.filter((moment, index) => (moment - moments[index - 1]) * direction < 0);
  const inOrder = data.isTimed && direction !== 0 && stepsBack.length < moments.length / 10;
  const x = inOrder ? moments.map(onAxis) : records;
  // What was expected of this one record may be narrower than the band, as when it follows from another column.
  const ownRange = { name: "range", x: [x[chosen], x[chosen]], y: [low, high], mode: "lines", line: { color: "#5aa36b", width: 4 }, hoverinfo: "skip" };
  const traces = [
    band && expectedBand(x, band),
    basis === "expected" && blamed && ownRange,
    { name: "values", x, y: around, ...dots(4, COLOURS.plain), ...(inOrder && LINE) },
    blamed && { x: pick(x, flagged), y: pick(around, flagged), ...dots(4.5, COLOURS.alert) },
    ring(x[chosen], around[chosen], blamed ? COLOURS.alert : COLOURS.soft),
  ];
  const layout = courseLayout(target, inOrder ? moments : records, inOrder, entry);
  if (basis === "recent" && !band) layout.shapes.unshift({ type: "rect", xref: "paper", x0: 0, x1: 1, y0: low, y1: high, layer: "below", ...BAND });
  return draw(target, traces.filter(Boolean), layout);
}

function drawHistory(target, entry) {
  const { moments, values, band, isShare, isTimed } = entry.history;
  const x = isTimed ? moments.map(timeText) : moments;
  // The band is the usual level, around which a single window scatters. That is no fault before the incident.
  const during = (index) => isTimed !== data.isTimed || (moments[index + 1] ?? Infinity) > entry.start;
  const beyond = (value, index) => band[0][index] !== null && value !== null && (value < band[0][index] || value > band[1][index]);
  const outside = values.map((value, index) => +(during(index) && beyond(value, index)));
  const traces = [
    expectedBand(x, band),
    { name: "values", x, y: values, ...dots(4, COLOURS.plain), ...LINE },
    { x: pick(x, outside), y: pick(values, outside), ...dots(5, COLOURS.alert) },
  ];
  const yaxis = valueAxis({ rangemode: "tozero", ...(isShare && { tickformat: ".3~p" }) });
  return draw(target, traces, { ...courseLayout(target, moments, isTimed, entry), yaxis });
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
