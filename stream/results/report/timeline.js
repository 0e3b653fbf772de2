// The score over time, with a dot for each incident.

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
    // Where two markers lie under the pointer, plotly hovers the smaller, which must be the incident's.
    mode: "markers",
    marker: { size: 12, opacity: 0 },
    hoverinfo: "text",
  };
  const peaks = {
    x: data.incidents.map((incident) => onAxis(incident.moment)),
    y: data.incidents.map((incident) => height(incident.score)),
    text: data.incidents.map(({ incident, moment, score, reason }) =>
      `<b>Incident ${incident}</b>, score ${scoreText(score)}<br>${momentText(moment)}<br>${plain(reason.slice(0, 120))}`),
    uid: "incidents",
    customdata: data.incidents.map((_, index) => index),
    mode: "markers",
    marker: { size: data.incidents.length > 60 ? 6 : 9, color: COLOURS.alert, line: { color: "white", width: 1 } },
    hoverinfo: "text",
  };
  const ordinary = stems(pick(moments, flagged, 0), pick(scores, flagged, 0), "#a9b9d0");
  const alerts = stems(pick(moments, flagged), pick(scores, flagged), "#e58073");
  const thinned = records.some((count) => count > 1) ? "Each bar is the highest score of its stretch. " : "";
  const marked = data.incidents.length ? `Dots mark incidents: ${BY_TOUCH ? "tap" : "click"} one. ` : "";
  if (!data.isTimed) byId("timeline-card").querySelector("h2").firstChild.data = `Score by ${data.ranked ? "rank" : noun()} `;
  byId("timeline-caption").textContent = `${thinned}${marked}${BY_TOUCH ? "" : "Drag to zoom, double-click to return."}`;
  const layout = { xaxis: momentAxis({ showgrid: false, range: paddedRange(data.span).map(onAxis) }), yaxis, shapes: timelineShapes() };
  const chart = await draw("timeline", [spans, ordinary, alerts, tips, peaks], layout);
  onDotClick(chart, (index) => reveal(data.incidents[index]));
}
