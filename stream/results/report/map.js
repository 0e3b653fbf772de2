// A sample of the records in two dimensions. Every dot answers a click, and the chosen one has a ring.

const FEWEST_ON_A_MAP = 8;
const MAP_MARKERS = [{ size: 4, color: COLOURS.plain, opacity: 0.45 }, { size: 6, color: COLOURS.alert, opacity: 0.8 }];

const mapX = (index) => (data.map.x ? data.map.x[index] : onAxis(data.map.moments[index]));

function aboutDot(index) {
  const { y, moments, records, scores, flagged, labels, reasons } = data.map;
  const facts = [
    `${capital(noun())} ${whole(records[index])}`,
    data.isTimed && timeText(moments[index]),
    scores[index] !== null && `score ${scoreText(scores[index])}`,
    !flagged[index] && "not flagged",
  ];
  return [facts.filter(Boolean).join(", "), labels?.[y[index] - 1], reasons[index]].filter(Boolean);
}

async function drawMap() {
  const { x, y, records, flagged, labels, xTitle, yTitle } = data.map;
  byId("map-card").hidden = records.length < FEWEST_ON_A_MAP;
  if (byId("map-card").hidden) return;
  const traces = MAP_MARKERS.map((marker, flag) => {
    const places = pick([...records.keys()], flagged, flag).filter((index) => y[index] !== null && mapX(index) !== null);
    const text = places.map((index) => aboutDot(index).map(plain).join("<br>"));
    const dots = { x: places.map(mapX), y: places.map((index) => y[index]), text };
    return { ...dots, uid: flag ? "flagged" : "ordinary", customdata: places, mode: "markers", marker, hoverinfo: "text" };
  });
  const [ordinary, odd] = traces.map((trace) => whole(trace.y.length));
  byId("map-caption").textContent = `A sample: ${ordinary} ordinary ${noun()}s and, in red, ${odd} flagged.`;
  const yaxis = axis(yTitle, labels ? { tickformat: "d", ...(labels.length < 8 && { dtick: 1 }) } : {});
  onDotClick(await draw("map", traces, { xaxis: x ? axis(xTitle) : momentAxis(), yaxis }), pickDot);
}

/** Only the listed records have their neighbours on the page. Any other tells what is known of it. */
function pickDot(index) {
  const [record, number] = [data.map.records[index], data.map.incidents[index]];
  const entry = [...data.incidents, ...data.records].find((listed) => listed.record === record);
  if (entry) return reveal(entry);
  markOnMap(record);
  const incident = data.incidents.find((listed) => listed.incident === number);
  if (incident) byId("map-pick").append(" ", button("button.link", () => reveal(incident), `Show incident ${number}`));
  byId("map-pick").scrollIntoView({ block: "nearest" });
}

function markOnMap(record) {
  if (byId("map-card").hidden) return null;
  const index = data.map.records.indexOf(record);
  byId("map-pick").textContent = index < 0 ? "" : aboutDot(index).join(" · ");
  const size = { xsizemode: "pixel", ysizemode: "pixel", x0: -8, x1: 8, y0: -8, y1: 8 };
  const ring = () => ({ type: "circle", xanchor: mapX(index), yanchor: data.map.y[index], ...size, line: { color: COLOURS.accent, width: 2 } });
  return Plotly.relayout("map", { shapes: index < 0 || data.map.y[index] === null ? [] : [ring()] });
}
