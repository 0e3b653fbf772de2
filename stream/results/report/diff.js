// The page of `oddflow diff --report`.

const SIDES = { old: COLOURS.plain, new: "#e8862d" };

function listChanges({ entries, unlisted }) {
  byId("changes-card").hidden = !entries.length;
  for (const { score, flagged, change, reason, count, text, line } of entries) {
    const place = line && `${["gone", "fewer"].includes(change) ? "old line" : "line"} ${line}: `;
    const what = element("td.text", place && element("span.soft", place), reason, text && element("code", text));
    const cells = [element(`td.number.${flagged ? "alert" : "soft"}`, score.toFixed(2)), element("td", change), what];
    byId("changes").tBodies[0].append(element("tr", ...cells, element("td.number", whole(count))));
  }
  if (unlisted) note(`${whole(unlisted)} smaller changes are not listed here.`);
}

function drawChart(target, chart) {
  const { labels, edges, logarithmic, unit } = chart;
  const amount = unit ? `%{y:,.0f} ${unit}` : "%{y:.2~%} of records";
  const traces = Object.entries(SIDES).map(([name, color]) => {
    const shared = { name, text: labels.map(plain), hovertemplate: `%{text}: ${amount}<extra>${name}</extra>` };
    if (!edges) return { ...shared, type: "bar", y: chart[name], textposition: "none", marker: { color } };
    const y = [...chart[name], chart[name].at(-1)];
    const text = [...shared.text, shared.text.at(-1)];
    return { ...shared, text, x: edges, y, mode: "lines", fill: "tozeroy", line: { color, shape: "hv", width: 1.5 } };
  });
  const ticks = { tickvals: labels.map((_, place) => place), ticktext: labels.map(plain), showgrid: false };
  const isSteep = unit && Math.max(...chart.old, ...chart.new) > 100;
  return draw(target, traces, {
    xaxis: axis("", edges ? { type: logarithmic ? "log" : "linear", ...(logarithmic && { dtick: 1 }) } : ticks),
    yaxis: axis(unit ?? "records", unit ? { type: isSteep ? "log" : "linear" } : { tickformat: ".2~%" }),
    showlegend: true,
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
  });
}

start((data) => {
  showFigures(data.figures);
  listChanges(data);
  const targets = data.charts.map(({ title, hint }) => {
    const target = element("div.chart");
    byId("charts").append(element("section", headline(title, element(hint === "changed" ? "b.alert" : "span", hint)), target));
    return target;
  });
  return Promise.all(data.charts.map((chart, place) => drawChart(targets[place], chart)));
});
