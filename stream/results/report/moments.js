// What the parts of the report share. A moment is a time in milliseconds, or else the number of a record.

const SPAN = "rgba(214, 64, 47, 0.08)";

let data, details;
/** `chosen` is an entry of a list; `cause` narrows the lists to the title of a panel and a name in it. */
const view = { list: "incidents", sortBy: "score", descending: true, chosen: null, cause: null };

const isIncident = (entry) => "incident" in entry;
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
