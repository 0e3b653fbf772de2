"""`score --report`, `cluster --report`, and the mistakes that people make with `report`."""

import numpy as np
import pandas as pd
import pytest
from results.report.pages import contents
from results.report.samples import orders, pumps
from support import run


def test_scoring_draws_the_same_page_as_a_later_report_even_if_it_writes_few_records(tmp_path):
    orders().to_csv(tmp_path / "orders.csv", index=False)
    run("score", "orders.csv", "--top", 2, "--report", "direct.html", cwd=tmp_path)
    run(
        "report",
        "-",
        "-o",
        "later.html",
        input=run("score", "orders.csv", "--to", "csv", cwd=tmp_path).stdout,
        cwd=tmp_path,
    )
    assert contents(tmp_path / "direct.html") == contents(tmp_path / "later.html")


def test_clustering_draws_its_criteria_and_a_silhouette_for_each_cluster(browser, tmp_path):
    random = np.random.default_rng(0)
    points = random.normal(size=(5000, 2)) + random.choice([(0, 0), (12, 0), (0, 12)], 5000)
    pd.DataFrame(points, columns=["x", "y"]).to_csv(tmp_path / "points.csv", index=False)
    run("cluster", "points.csv", "--report", "clusters.html", cwd=tmp_path)
    browser.open(tmp_path / "clusters.html")
    elbow, silhouette, bic = (browser.traces(f"#{chart}")[0] for chart in ("elbow", "silhouette", "bic"))
    assert silhouette["x"][np.nanargmax(np.array(silhouette["y"], float))] == bic["x"][np.argmin(bic["y"])] == 3
    assert elbow["y"][0] > elbow["y"][-1] and len(browser.traces("#silhouettes")) == 3
    assert "that number has the highest mean silhouette" in browser.find("#summary").text
    assert browser.texts("#criteria h2:has(b)") == ["Silhouette Higher is better. This chose 3."]
    assert contents(tmp_path / "clusters.html")[0]["silhouette"] == pytest.approx(silhouette["y"][2])


def test_a_feed_shows_each_key_by_itself_and_lists_one_that_fell_silent(browser, tmp_path):
    frame = pumps(1000)
    frame = frame[(frame.pump != "pump-2") | (frame.time < "2025-03-03 14:00")].reset_index(drop=True)
    frame.to_csv(tmp_path / "pumps.csv", index=False)
    told = run("score", "pumps.csv", "-o", "scored.csv", "--report", "pumps.html", cwd=tmp_path).stderr
    browser.open(tmp_path / "pumps.html")
    assert f"incidents: {browser.texts('#figures dd')[2]}\n" in told

    browser.search("281")
    browser.find("#list tbody tr").click()
    browser.wait(lambda: "pump-1" in browser.find("#detail h2").text)
    course = browser.trace("#detail figure:not(.pair) .js-plotly-plot", "values")
    voltages = frame[frame.pump == "pump-1"].set_index("time")
    assert course["y"] == voltages.voltage[pd.to_datetime(course["x"])].tolist() and 281 in course["y"]

    browser.search("still silent")
    browser.find("#list tbody tr:not(.remark)").click()
    browser.wait(lambda: "still silent" in browser.find("#detail").text)
    assert browser.texts("#list :is(td.time, td.key)") == ["2025-03-03 13:59:00", "pump-2"]
    assert browser.complaints() == []


def test_records_without_fields_give_no_traceback(tmp_path):
    (tmp_path / "empty.jsonl").write_text("{}\n" * 5)
    run("score", "empty.jsonl", "-o", "scored.jsonl", "--report", "page.html", cwd=tmp_path)
    assert contents(tmp_path / "page.html")[0]["counts"]["records"] == 5
    assert "None of the 5 records" in run("report", "scored.jsonl", "-o", "page.html", cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("content", "output", "status", "message"),
    [
        ("x,y\n1,2\n3,4\n", "page.html", 1, "give it to `oddflow score` first"),
        ("event,incident,peak_score\nopen,1,5\n", "page.html", 1, "events of --incidents"),
        ("anomaly_score,is_anomaly\n1,false\n", "other.csv", 2, "must end in .html"),
        ("anomaly_score,is_anomaly\n1,false\n", "./scored.csv", 2, "is also an input"),
        ("anomaly_score,is_anomaly\n1,false\n", "missing/page.html", 1, "cannot write"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(tmp_path, content, output, status, message):
    (tmp_path / "scored.csv").write_text(content)
    assert message in run("report", "scored.csv", "-o", output, status=status, cwd=tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]
