// What every page shares. Text from the data reaches the document only through `element` and `plain`.
"use strict";

const COLOURS = { plain: "#7d93b2", alert: "#d6402f", accent: "#2457c5", soft: "#5d6878", grid: "#edf0f4" };
const BY_TOUCH = matchMedia("(pointer: coarse)").matches;

const byId = (id) => document.getElementById(id);
const whole = (count) => count.toLocaleString("en-US");
const figure = (value, digits = 3) => value.toLocaleString("en-US", { maximumSignificantDigits: digits });
const percent = (part, total) => `${figure((100 * part) / (total || 1), part * 10 >= total ? 3 : 2)}%`;

/** Return text that plotly, which reads a few tags in its labels, shows as it is. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Make an element from `tag.class.class`. Children that are strings become text. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

const headline = (title, hint) => element("h2", title, " ", element("small", hint));

function button(selector, onClick, ...children) {
  const made = element(selector, ...children);
  made.addEventListener("click", onClick);
  return made;
}

function showFigures(figures) {
  for (const [name, value, kind = ""] of figures) {
    byId("figures").append(element("div", element("dt", name), element(`dd.${kind}`, value)));
  }
}

function note(text) {
  byId("notes").append(element("p.note", text));
}

function fillNumbers(table, headings, rows) {
  table.tHead.append(element("tr", ...headings.map((heading) => element("th.number", heading))));
  for (const row of rows) table.tBodies[0].append(element("tr", ...row.map((cell) => element("td.number", cell))));
}

function axis(title, settings = {}) {
  const base = { gridcolor: COLOURS.grid, linecolor: "#cdd4de", zeroline: false, automargin: true };
  return { ...base, ...(title && { title: { text: plain(title), standoff: 6, font: { size: 12 } } }), ...settings };
}

/** Return a dashed line across a chart, at a value on its `x` or `y` axis. */
function rule(along, value, color = COLOURS.alert) {
  const across = along === "x" ? "y" : "x";
  const ends = { [`${along}0`]: value, [`${along}1`]: value, [`${across}0`]: 0, [`${across}1`]: 1 };
  return { type: "line", [`${across}ref`]: "paper", ...ends, line: { color, width: 1, dash: "dash" } };
}

function draw(target, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 11, color: COLOURS.soft };
  const hoverlabel = { bgcolor: "white", bordercolor: "#cdd4de", align: "left", font: { ...font, size: 12 } };
  const base = { font, hoverlabel, margin: { l: 40, r: 8, t: 6, b: 22 }, showlegend: false, hovermode: "closest" };
  if (BY_TOUCH) base.dragmode = false; // A swipe on a chart scrolls the page.
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: "reset" };
  return Plotly.newPlot(target, traces, { ...base, ...layout }, config);
}

/**
 * Call `pick` with the `customdata` of the dot nearest to a click. A trace that has such data needs a `uid`.
 * Plotly's own click goes to whatever it hovered last, which may be another trace, or nothing after a tap.
 */
function onDotClick(chart, pick) {
  chart.addEventListener("click", ({ clientX, clientY }) => {
    let [nearest, reach] = [null, BY_TOUCH ? 24 : 12];
    for (const trace of chart.data.filter(({ customdata }) => customdata)) {
      chart.querySelectorAll(`.trace${trace.uid} .point`).forEach((dot) => {
        const { x, y, width, height } = dot.getBoundingClientRect();
        const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
        if (width && distance < reach) [nearest, reach] = [trace.customdata[dot.__data__.i], distance];
      });
    }
    if (nearest !== null) pick(nearest);
  });
}

function unpacked(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (character) => character.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
}

/** Load the library, call `show(data, details)`, and record the outcome in `<body data-state>`. */
async function start(show) {
  try {
    const data = JSON.parse(byId("data").textContent);
    if (data) {
      document.head.append(element("script", await unpacked("library")));
      document.querySelector("main").hidden = false;
      await show(data, JSON.parse(await unpacked("details")));
    }
    document.body.dataset.state = "ready";
  } catch (error) {
    note(`This browser could not draw the charts: ${error.message}`);
    document.body.dataset.state = "failed";
    throw error;
  }
}
