// The page of `oddflow report`: its summary, and what ties its parts together.

function showSummary() {
  const { records, scored, flagged, incidents } = data.counts;
  const partial = data.onlyFlagged || data.ranked;
  showFigures([
    [`${capital(noun())}s`, whole(records)],
    ["Flagged", partial ? whole(flagged) : percent(flagged, records), flagged ? "alert" : ""],
    ["Incidents", whole(incidents), incidents ? "alert" : ""],
    ["Highest score", scored ? scoreText(Math.max(...[...data.records, ...data.incidents].map((entry) => entry.score))) : "–"],
    ...(data.isTimed ? [["Period", duration(data.span[1] - data.span[0])]] : []),
  ]);
  if (data.isTimed) {
    byId("summary").append(` ${data.span.map((end) => timeText(end).slice(0, 16)).join(" to ")}.`);
    document.querySelector("footer").prepend("Times that came with a zone are shown in UTC. ");
  }
  if (data.note) note(data.note);
  const remedy = "For the whole picture, add --report to oddflow score.";
  if (data.onlyFlagged) note(`This file holds only flagged ${noun()}s, so the ordinary ones around them are missing. ${remedy}`);
  else if (data.ranked) note(`These ${noun()}s are ranked by score, as --top writes them, so their neighbours are unknown. ${remedy}`);
  if (scored && scored < records) byId("summary").append(` ${whole(records - scored)} had no score yet.`);
}

function choose(entry) {
  view.chosen = entry;
  markChosenRow();
  return Promise.all([showDetail(entry), Plotly.relayout("timeline", { shapes: timelineShapes() }), markOnMap(entry.record)]);
}

/** Choose an entry from outside the list, and bring its row and the whole of its detail into view. */
function reveal(entry) {
  Object.assign(view, { list: isIncident(entry) ? "incidents" : "records", cause: null });
  byId("search").value = "";
  showList();
  choose(entry);
  byId("detail").scrollIntoView({ block: "nearest" });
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
  await Promise.all([drawTimeline(), drawMap(), drawThresholds()]);
  await choose(listed().at(0));
});
