// The page of `oddflow cluster --report`.

const PALETTE = [
  "#4269d0", "#efb118", "#ff725c", "#6cc5b0", "#3ca951", "#ff8ab7", "#a463f2", "#97bbf5", "#9c6b4e", "#5d6878",
];
const CRITERIA = [
  { id: "elbow", title: "Elbow", hint: "Look for the bend.", measures: { inertia: "inertia" } },
  { id: "silhouette", title: "Silhouette", hint: "Higher is better.", measures: { silhouette: "mean silhouette" } },
  { id: "bic", title: "BIC and AIC", hint: "Lower is better.", measures: { bic: "BIC", aic: "AIC" } },
];

const mean = (value) => (value === null ? "–" : value.toFixed(2));
const colourOf = (cluster) => (cluster < 0 ? "#c4cad3" : PALETTE[cluster % PALETTE.length]);

function drawCriteria({ candidates, k, criterion }) {
  const known = (measure) => candidates.some((candidate) => candidate[measure] !== null);
  const shown = CRITERIA.filter(({ measures }) => Object.keys(measures).some(known));
  for (const { id, title, hint, measures } of shown) {
    const chart = Object.assign(element("div.chart"), { id });
    const decided = (criterion === id || criterion in measures) && element("b", ` This chose ${k}.`);
    byId("criteria").append(element("section", headline(title, element("span", hint, decided)), chart));
  }
  return shown.map(({ id, measures }) => {
    const traces = Object.entries(measures).filter(([measure]) => known(measure)).map(([measure, name], index) => ({
      name,
      x: candidates.map((candidate) => candidate.k),
      y: candidates.map((candidate) => candidate[measure]),
      mode: "lines+markers",
      line: { color: index ? COLOURS.plain : COLOURS.accent, dash: index ? "dot" : "solid" },
      hovertemplate: `k = %{x}: ${name} %{y:${measure === "silhouette" ? ".2f" : ",.4~r"}}<extra></extra>`,
    }));
    return draw(id, traces, {
      xaxis: axis(`clusters (chosen: ${k})`, candidates.length <= 20 ? { tickvals: traces[0].x } : {}),
      yaxis: axis(traces.map((trace) => trace.name).join(", ")),
      shapes: [rule("x", k)],
      showlegend: traces.length > 1,
      legend: { x: 1, xanchor: "right", y: 1 },
    });
  });
}

function drawSilhouettes({ clusters, silhouette }) {
  if (silhouette === null) {
    byId("silhouettes").append(element("p.soft", "Silhouettes need at least two clusters."));
    return null;
  }
  const sampled = clusters.filter((cluster) => cluster.sampled);
  const gap = sampled.reduce((sum, cluster) => sum + cluster.sampled, 0) / (12 * sampled.length);
  const middles = [];
  let top = 0;
  const traces = sampled.map(({ number, sampled: height, silhouettes, mean: own }) => {
    const values = silhouettes.length > 1 ? silhouettes : [...silhouettes, ...silhouettes];
    const heights = values.map((_, index) => top + (height * index) / (values.length - 1));
    middles.push(top + height / 2);
    top += height + gap;
    return {
      x: [0, ...values, 0],
      y: [heights[0], ...heights, heights.at(-1)],
      mode: "lines",
      fill: "toself",
      fillcolor: colourOf(number),
      line: { width: 0 },
      text: `cluster ${number}: mean ${mean(own)}`,
      hoverinfo: "text",
    };
  });
  const lowest = Math.min(-0.1, ...sampled.map((cluster) => cluster.silhouettes.at(-1)));
  const ticktext = sampled.map((cluster) => String(cluster.number));
  return draw("silhouettes", traces, {
    xaxis: axis(`silhouette coefficient (mean: ${mean(silhouette)})`, { range: [lowest, 1], zeroline: true }),
    yaxis: axis("cluster", { tickvals: middles, ticktext, showgrid: false, range: [top, -gap] }),
    shapes: [rule("x", silhouette)],
  });
}

function drawClusterMap({ map }) {
  if (!map) return null;
  const points = {
    x: map.x,
    y: map.y,
    text: map.labels.map((label) => (label < 0 ? "noise" : `cluster ${label}`)),
    mode: "markers",
    marker: { size: 5, opacity: 0.7, color: map.labels.map(colourOf) },
    hoverinfo: "text",
  };
  return draw("map", [points], { xaxis: axis("first component"), yaxis: axis("second component") });
}

start((data) => {
  showFigures([["Records", whole(data.records)], ["Clusters", whole(data.k)], ["Silhouette", mean(data.silhouette)]]);
  const rows = data.clusters.map((cluster) => {
    const swatch = element("span.swatch");
    swatch.style.background = colourOf(cluster.number);
    const name = element("span", swatch, cluster.number);
    return [name, whole(cluster.size), percent(cluster.size, data.records), mean(cluster.mean)];
  });
  fillNumbers(byId("clusters"), ["Cluster", "Records", "Share", "Mean silhouette"], rows);
  byId("map-card").hidden = !data.map;
  return Promise.all([...drawCriteria(data), drawSilhouettes(data), drawClusterMap(data)]);
});
