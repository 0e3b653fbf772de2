"""Pages as a reader meets them. Opening one also checks that it logs no error and fetches nothing."""

import numpy as np
import pandas as pd
import pytest
from results.report.pages import part_of, with_verdicts, write_parts, write_report
from results.report.samples import orders, service
from support import run

from oddflow.core.evidence import findings
from oddflow.results.report.clusters import Candidate, ClusterCharts, write_cluster_report

MARKUP = "</script><script>window.ran=1</script><img src=x onerror='window.ran=1'><b>&lt;<!--"


@pytest.fixture(scope="module")
def table_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    orders().to_csv(folder / "orders.csv", index=False)
    run("score", "orders.csv", "--label", "fraud", "-o", "scored.parquet", "--report", "orders.html", cwd=folder)
    return folder / "orders.html"


def test_a_table_shows_its_counts_incidents_thresholds_and_map(browser, table_page):
    scored = pd.read_parquet(table_page.with_name("scored.parquet"))
    browser.open(table_page)
    assert browser.find("#summary").text.startswith(f"{scored.is_anomaly.sum()} of 6,000 records were flagged")
    assert {1001, 2501, 4001} <= set(browser.traces("#timeline")[-1]["x"])
    assert browser.texts("#list td.reason")[0] == scored.anomaly_reason[scored.anomaly_score.idxmax()]
    options, counts = (browser.texts(f"#thresholds td:nth-child({column})") for column in (1, 2))
    thresholds = [float(option.removeprefix("--threshold ")) for option in options]
    assert counts == [f"{(scored.anomaly_score >= value).sum():,}" for value in thresholds] != []
    assert {"amount", "checkout_seconds", "weight_kg"} <= set(browser.texts("[data-kind=column] button"))
    assert browser.find("[data-kind=column] button").size["width"] > 100
    assert len(browser.traces("#map")[1]["x"]) == scored.is_anomaly.sum()
    assert len(browser.texts("#map .point")) == 2000 + scored.is_anomaly.sum()


def test_the_list_is_sorted_searched_and_chosen_from(browser, table_page):
    browser.open(table_page).find("#show-records").click()
    for descending in (False, True):
        browser.find("#list th:nth-child(2) button").click()
        records = [int(text.replace(",", "")) for text in browser.texts("#list td:nth-child(2)")]
        assert records == sorted(records, reverse=descending) and len(records) == 100

    browser.search("2,501")
    assert browser.texts("#list td:nth-child(2)") == ["2,501"]
    browser.find("#list tbody tr").click()
    browser.wait(lambda: browser.find("#detail h2").text.startswith("Record 2,501"))
    assert browser.find("#detail figcaption").text.startswith("checkout_seconds ")
    around = browser.trace("#detail figure:not(.pair) .js-plotly-plot", "values")
    assert around["y"] == orders().checkout_seconds[np.array(around["x"]) - 1].tolist()
    assert around["x"][0] < 2501 < around["x"][-1]

    browser.find("#search").send_keys(" and more")
    assert browser.texts("#list td") == ["Nothing in this list matches."]
    assert browser.complaints() == []


def test_a_broken_relation_is_drawn_against_its_partner(browser, tmp_path):
    frame, reason = orders(), "in words that name nothing"
    table = with_verdicts(dict(frame), np.where(frame.index == 4000, 9.0, 0.5), reason)
    found = findings("relation", [reason], column="weight_kg", value=6.1, low=0.3, high=1.3, partner="items")
    browser.open(write_parts(tmp_path / "page.html", [part_of(table, findings=found)]))
    assert browser.trace("#detail figure:not(.pair) .js-plotly-plot", "range")["y"] == [0.3, 1.3]
    assert browser.find("#detail figcaption").text == "weight_kg against items"
    ordinary, _, chosen = browser.traces(".pair .js-plotly-plot")
    assert (chosen["x"], chosen["y"]) == ([1], [6.1]) and np.corrcoef(ordinary["x"], ordinary["y"])[0, 1] > 0.9
    assert browser.texts("[data-kind=column] button") == ["weight_kg"]


def test_a_session_shows_its_own_lines_and_blames_the_step_that_it_lacks(browser, tmp_path):
    lines = [f"job-{row // 2} {'done' if row % 2 else 'begun'}" for row in range(400)]
    lines[25] = "job-12 paused"
    table = with_verdicts(
        {"log_line": lines, "log_template": ["<*> begun"] * 400}, np.where(np.arange(400) == 300, 9.0, 0)
    )
    found = findings("session", ["odd"], column="<*> done", template=7, partner="job-12")
    browser.open(write_parts(tmp_path / "page.html", [part_of(table, findings=found)]))
    assert browser.texts("#detail .lines .text") == ["job-12 begun", "job-12 paused", "(here the step was overdue)"]
    assert browser.texts("[data-kind=template] button") == browser.texts("#list .template") == ["<*> done"]


def test_a_log_shows_neighbouring_lines_at_their_own_times(browser, tmp_path):
    log = service(3000)
    scored = run("score", log.write(tmp_path / "api.log", "json")).stdout
    run("report", "-", "-o", tmp_path / "api.html", input=scored)
    browser.open(tmp_path / "api.html")
    lines = browser.texts("#detail .lines .text")
    assert all(event.message in line for event, line in zip(log.events[1990:2011], lines, strict=True))
    assert "refused, attempt 1" in browser.find("#detail .chosen").text
    assert browser.texts("#list td.time")[0] == f"{log.events[2000].time:%Y-%m-%d %H:%M:%S}"
    assert browser.traces("#timeline")[-1]["x"][0].startswith(f"{log.events[2000].time:%Y-%m-%d %H:%M:%S}")
    assert "refused" in browser.texts("[data-kind=template] button")[0]


@pytest.mark.parametrize("kind", ["table", "log"])
def test_markup_in_values_and_names_stays_text(browser, tmp_path, kind):
    random = np.random.default_rng(0)
    scores, texts = np.where(np.arange(400) == 200, 9.0, 0.5), [MARKUP, "plain"] * 200
    if kind == "table":
        columns = {MARKUP: random.normal(size=400), "other": random.normal(size=400), "<i>kind": texts}
    else:
        columns = {"log_line": texts, "log_template": texts}
    reason = f"{MARKUP}=3 (usual 1 to 2)"
    browser.open(write_report(tmp_path / "page.html", with_verdicts(columns, scores, reason)))
    assert browser.find("#detail .why").text == reason
    assert MARKUP in browser.texts("#detail td") and MARKUP in browser.texts("#causes button")
    assert kind == "log" or browser.texts("#map .xtitle") == [MARKUP]
    for chart in ("timeline", "map"):
        browser.run("Plotly.Fx.hover(arguments[0], [{curveNumber: arguments[1], pointNumber: 0}])",
                    chart, len(browser.traces(f"#{chart}")) - 1)  # fmt: skip
        assert MARKUP in browser.wait(lambda chart=chart: browser.texts(f"#{chart} .hovertext"))[0]
    assert browser.run("return [window.ran, document.querySelectorAll('img').length]") == [None, 0]
    assert browser.complaints() == []


@pytest.mark.parametrize(
    ("scores", "summary", "note"),
    [
        ([np.nan] * 3, "None of the 3 records has a score", ""),
        ([0.5], "Nothing was flagged in 1 record.", ""),
        ([5.0, 9.0, 6.0], "3 records in this file were flagged, in 3 incidents.", "only flagged records"),
        ([9.0, 5.0, 2.0, 1.0], "2 of 4 records were flagged", "ranked by score"),
    ],
)
def test_small_and_partial_files_say_what_they_are(browser, tmp_path, scores, summary, note):
    columns = {"x": [1.5, 0.25, 7.5, 3.25][: len(scores)]}
    browser.open(write_report(tmp_path / "page.html", with_verdicts(columns, scores)))
    assert browser.find("#summary").text.startswith(summary)
    assert note in browser.find("#notes").text if note else browser.texts(".note") == []


def test_the_cluster_page_draws_each_criterion_and_the_silhouettes(browser, tmp_path):
    random = np.random.default_rng(0)
    labels, silhouettes = np.repeat([0, 1, 2, -1], 50), random.uniform(-0.2, 0.9, 200)
    candidates = [Candidate(k, inertia=100 / k, silhouette=0.1 * k, bic=50.0 - k, aic=40.0 - k) for k in (2, 3, 4)]
    rows = random.normal(size=(4, 200)).astype(np.float32)
    charts = ClusterCharts("kmeans", 900, candidates, [400, 300, 200], labels, silhouettes, rows)
    write_cluster_report(str(tmp_path / "page.html"), charts, [tmp_path / "<b>blobs.csv"])
    browser.open(tmp_path / "page.html")
    assert browser.find("h1").text == "Clusters in <b>blobs.csv"
    for chart, measure in {"elbow": "inertia", "silhouette": "silhouette", "bic": "bic"}.items():
        assert browser.traces(f"#{chart}")[0]["y"] == [getattr(candidate, measure) for candidate in candidates]
    for number, trace in enumerate(browser.traces("#silhouettes")):
        assert trace["x"][1:-1] == pytest.approx(sorted(silhouettes[labels == number], reverse=True), abs=1e-3)
    assert len(browser.texts("#silhouettes .js-fill")) == 3
    assert browser.texts("#clusters td:nth-child(2)") == ["400", "300", "200"]
