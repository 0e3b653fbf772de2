// How the scores are spread, and what each threshold would flag.

const thresholdOption = (threshold) => `--threshold ${threshold}`;

function drawThresholds() {
  const { edges, atLeast, threshold, choices, lowest } = data.distribution;
  const step = edges[1] - edges[0];
  const bars = {
    type: "bar",
    x: edges.map((edge) => edge + step / 2),
    y: atLeast.map((count, index) => count - (atLeast[index + 1] ?? 0)),
    width: step * 0.85,
    marker: { color: edges.map((edge) => (data.onlyFlagged || edge + step / 2 > (threshold ?? Infinity) ? "#e58073" : "#a9b9d0")) },
    hovertext: edges.map((edge, index) => (edge > lowest && edge <= 100 ? `${thresholdOption(edge)} flags ${whole(atLeast[index])}` : "")),
    hoverinfo: "text",
  };
  const isComplete = data.counts.flagged && !(data.onlyFlagged && data.ranked);
  const againstNow = ({ threshold: own, count }) => (own === threshold ? "now" : percent(count, data.counts.flagged));
  const rows = choices.map((choice) => [element("code", thresholdOption(choice.threshold)), whole(choice.count), ...(isComplete ? [againstNow(choice)] : [])]);
  fillNumbers(byId("thresholds"), ["Option", "Flags", ...(isComplete ? ["vs. now"] : [])], rows);
  byId("thresholds").hidden = !rows.length;
  byId("thresholds").tBodies[0].rows[choices.findIndex((choice) => choice.threshold === threshold)]?.classList.add("chosen");
  const tickvals = edges.filter((edge) => edge % (edges.at(-1) <= 16 ? 2 : 4) === 0);
  const decades = Math.max(1, Math.log10(Math.max(...bars.y)));
  return draw("distribution", [bars], {
    xaxis: axis("score", { tickvals, ticktext: tickvals.map((edge) => (edge === edges.at(-1) ? `${edge}+` : `${edge}`)), showgrid: false }),
    yaxis: axis(`${noun()}s`, { type: "log", dtick: 1, range: [-0.3, decades + 0.2], exponentformat: "SI" }),
    shapes: threshold === null || threshold > edges.at(-1) ? [] : [rule("x", threshold, COLOURS.soft)],
    hovermode: "x",
  });
}
