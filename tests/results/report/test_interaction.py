"""Using a page with a mouse, a keyboard and a finger. All events are the browser's own; no script makes one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from results.report import firefox
from results.report.pages import part_of, with_verdicts, write_parts, write_report
from selenium.webdriver import Keys
from support import program

from oddflow.core.events import Event
from oddflow.core.evidence import History, findings

TIMES = pd.date_range("2025-03-03 20:00", periods=6000, freq="min")
SPIKES = np.arange(300, 3700, 425)
LONG = np.arange(4100, 4200)
"""Incident 9. Its peak, record 4,155, is blamed on the voltage, and the others on the flow."""


def with_one_incident(table, rows):
    numbers = table["anomaly_incident"].to_numpy().copy()
    numbers[rows] = numbers[rows[0]]
    return table.set_column(3, "anomaly_incident", pa.array(numbers, from_pandas=True).cast(pa.int64()))


@pytest.fixture(scope="module")
def feed_page(tmp_path_factory):
    random = np.random.default_rng(0)
    voltage, flow = random.normal(230_000, 2000, 6000).round(2), random.normal(120, 2, 6000).round(2)
    scores = random.uniform(0, 3, 6000).round(3)
    scores[SPIKES], scores[LONG], scores[4154] = 12 - np.arange(len(SPIKES)), 4.5, 20
    voltage[[*SPIKES, 4154]] += 20_000 + 5000 * np.arange(len(SPIKES) + 1)
    flow[LONG] -= np.linspace(20, 60, len(LONG))
    columns = {"time": TIMES, "voltage_at_the_inverter": voltage, "flow": flow}
    table = with_one_incident(with_verdicts(columns, scores, "far from what was expected"), LONG)
    blamed = np.where(scores[scores >= 4] == 4.5, "flow", "voltage_at_the_inverter")
    found = findings("outlier", ["far from what was expected"] * len(blamed), column=blamed)
    return write_parts(tmp_path_factory.mktemp("feed") / "feed.html", [part_of(table, findings=found)])


@pytest.fixture(scope="module")
def log_page(tmp_path_factory):
    """More incidents of one message than are listed, a long incident, and a message whose incident is not listed."""
    numbers, scores = np.ones(3000, int), np.full(3000, 0.5)
    numbers[:2100:10], scores[:2100:10] = 2, 9
    numbers[2200], scores[2200] = 3, 5
    numbers[2500:2560], scores[2500:2560], scores[2550] = 4, 6, 30
    texts = np.array(["", "request done", "parity error", "fan stopped", "link down"])[numbers]
    lines = [f"{text} on node-{row}x" for row, text in enumerate(texts)]
    table = with_verdicts({"log_line": lines, "log_template": texts, "log_template_id": numbers}, scores)
    return write_report(tmp_path_factory.mktemp("log") / "log.html", with_one_incident(table, np.arange(2500, 2560)))


def title(browser):
    return browser.run("return document.querySelector('#detail h2').firstChild.data")


def focused(browser):
    return browser.driver.switch_to.active_element


def test_the_centre_of_an_incident_dot_tells_of_it_and_chooses_it(browser, feed_page):
    browser.open(feed_page)
    numbers = browser.texts("#list td.incident")
    assert numbers == [str(number) for number in (9, *range(1, 9))]
    for place in (8, 4, 0):
        browser.run("scrollTo(0, 0)")
        centre = browser.centres("#timeline .traceincidents .point")[place]
        browser.point_at(*centre)
        browser.wait(lambda place=place: f"Incident {numbers[place]}," in "".join(browser.texts(".hovertext")))
        browser.point_at(*centre, click=True)
        assert title(browser) == f"Incident {numbers[place]}" and browser.texts(".chosen .incident") == [numbers[place]]


def test_an_incident_names_the_column_of_most_of_its_records(browser, feed_page):
    browser.open(feed_page)
    assert browser.texts("#list .chosen .blamed") == ["Of 100 flagged: flow in 99, voltage_at_the_inverter in 1"]
    assert browser.texts("#detail figcaption b.alert") == ["voltage_at_the_inverter", "flow"]


def test_search_finds_what_is_shown_and_nothing_else(browser, feed_page, log_page):
    browser.open(feed_page)
    for typed, found in {"4155": ["9"], "4,155": ["9"], f"{TIMES[4154]:%m-%d %H:%M}": ["9"], "null": []}.items():
        browser.search(typed)
        assert browser.texts("#list td.incident") == found
    browser.open(log_page).search("done on node-2495x")
    assert browser.texts("#list td.incident") == ["212"]


def test_a_long_incident_shows_its_start_as_well_as_its_peak(browser, log_page):
    browser.open(log_page)
    assert browser.texts("#detail .chosen td") == ["2,551", "link down on node-2550x"]
    browser.find("#detail .choices button").click()
    assert browser.texts("#detail .chosen td") == ["2,501", "link down on node-2500x"]
    assert browser.texts("#detail tr:not(.flagged) .text")[-1] == "request done on node-2499x"
    assert focused(browser).text == "Start"


def test_every_cause_leads_to_its_records(browser, log_page):
    browser.open(log_page)
    for place, name in enumerate(["parity error", "link down", "fan stopped"], 1):
        browser.find(f"[data-kind=template] tr:nth-child({place}) button").click()
        assert set(browser.texts("#list .template")) == {name} and name in browser.find("#detail .chosen").text
        assert browser.is_in_view("#list-card")
    browser.find("#cause button").click()
    assert browser.texts("#list .template") == ["link down", "parity error", "fan stopped", "request done"]
    assert browser.texts("#list td.count") == ["60", "210", "1", ""]


def test_the_list_is_one_tab_stop_and_sorting_keeps_the_focus(browser, feed_page):
    browser.open(feed_page).find("#search").click()
    browser.press(Keys.TAB, Keys.ENTER)
    assert browser.texts("#list td.incident") == list("123456789") and focused(browser).text == "No."
    browser.press(Keys.ENTER, *[Keys.TAB] * len(browser.texts("#list th")))
    assert focused(browser) == browser.find("#list .chosen") and title(browser) == "Incident 9"
    browser.press(Keys.ARROW_DOWN, Keys.ARROW_DOWN)
    assert title(browser) == "Incident 7"
    browser.press(Keys.TAB)
    assert browser.run("return document.activeElement.closest('#list-card')") is None and title(browser) == "Incident 7"


def test_every_dot_on_the_map_answers_and_is_marked(browser, feed_page):
    def pick(selector, choose):
        browser.run("document.getElementById('map-card').scrollIntoView()")
        centres = browser.centres(selector)
        place = centres.index(choose(centres))
        browser.point_at(*centres[place], click=True)
        (ring,) = browser.wait(lambda: browser.centres("#map .shapelayer path"))
        assert ring == pytest.approx(browser.centres(selector)[place], abs=1)

    browser.open(feed_page)
    pick("#map .traceordinary .point", min)
    assert browser.find("#map-pick").text.endswith("not flagged") and browser.is_in_view("#map-pick")
    pick("#map .traceflagged .point", lambda centres: centres[5])
    assert title(browser) == "Incident 6" and browser.is_in_view("#detail")
    assert browser.complaints() == []


def test_a_window_incident_is_a_chart_of_its_measure_until_it_recovers(browser, tmp_path):
    shares = np.where((np.arange(60) >= 30) & (np.arange(60) < 45), 0.58, 0.01)

    def history(windows):
        ends = np.full((60, 2), [0, 0.03])[windows].T
        return History("amount is empty", TIMES[::10][windows].as_unit("ns").asi8, shares[windows], *ends, True)

    found = findings("missing", ["amount is empty in 58% of records"], column="amount")
    columns = {"time": TIMES[:600], "amount": np.random.default_rng(0).normal(size=600)}
    table = with_verdicts(columns, np.where(np.arange(600) == 305, 9.0, 0.1), found["reason"][0])
    times = {"start": TIMES[300].isoformat(), "end": TIMES[470].isoformat()}
    events = [Event(event=name, incident=1, kind="missing", reason="", **times) for name in ("open", "close")]
    opening = part_of(table[:400], events=events[:1], findings=found, histories={1: history(slice(31))})
    closing = part_of(table[400:], events=events[1:], histories={1: history(slice(25, 48))})
    browser.open(write_parts(tmp_path / "page.html", [opening, closing]))
    assert browser.texts("#detail figcaption b") == ["amount is empty"]
    course = browser.trace(".history .js-plotly-plot", "values")
    assert course["y"] == shares[:48].tolist() and course["x"][30] == "2025-03-04 01:00:00"
    assert (
        "40%" in browser.texts(".history .ytick") and "It ended at 2025-03-04 03:50:00" in browser.find("#detail").text
    )


BROKEN_WORDS = """
const broken = [], walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  for (const word of walker.currentNode.data.matchAll(/[\\w.,]+|\\d[\\d-]+/g)) {
    const range = new Range();
    range.setStart(walker.currentNode, word.index);
    range.setEnd(walker.currentNode, word.index + word[0].length);
    if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word[0]);
  }
}
const cut = [...document.querySelectorAll("html, figcaption, .scroll")].filter((e) => e.scrollWidth > e.clientWidth);
return [...broken, ...cut.map((e) => e.tagName)];
"""


def test_on_a_phone_words_stay_whole_a_tap_chooses_and_a_swipe_scrolls(browser, feed_page):
    with browser.as_phone():
        browser.open(feed_page)
        assert browser.run(BROKEN_WORDS) == []
        ((x, y),) = browser.centres("#timeline")
        dot = browser.centres("#timeline .traceincidents .point")[3]
        browser.touch(dot)
        browser.wait(lambda: title(browser) == "Incident 3")
        browser.run("scrollTo(0, 0)")
        browser.touch(*((x, y - step) for step in range(0, 150, 30)))
        assert browser.wait(lambda: browser.run("return scrollY") > 50)


def test_firefox_draws_the_page_and_answers_a_click_and_keys(feed_page, tmp_path):
    with firefox.started(program("firefox-esr"), tmp_path) as browser:
        assert browser.open(feed_page) == "ready"
        browser.click("#timeline .traceincidents .point:nth-child(3)")
        assert browser.value("document.querySelector('#detail h2').firstChild.data") == "Incident 2"
        assert browser.wait("document.querySelectorAll('#detail .js-line').length")
        browser.click("#search")
        browser.press("4155")
        assert browser.value("[...document.querySelectorAll('td.incident')].map(cell => cell.textContent)") == ["9"]
        assert browser.complaints == []
