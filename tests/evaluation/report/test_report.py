import base64
import html
import json
import re
import shutil
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from plantwatch import api
from plantwatch.cli.score import score
from plantwatch.errors import InputError
from plantwatch.evaluation.backtest import spool_backtest
from plantwatch.evaluation.report import Record
from plantwatch.ingest.history import from_frame
from plantwatch.partitioner.partitions import Partition, write_partitions

SCRIPT, LINK, FORMULA = "</script><script>window.ran=1", "<a href='//x'>\"b\"</a>", "=cmd()"
NAMES = [SCRIPT, LINK, FORMULA, "d", "e", "f"]
START, MINUTE = 1_767_225_600_000, 60_000
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def plant(ticks, first=0, names=NAMES):
    rng = np.random.default_rng(first)
    values = rng.normal(size=ticks) + 0.3 * rng.normal(size=(len(names), ticks))
    return {"time": START + MINUTE * (first + np.arange(ticks)), **dict(zip(names, values, strict=True))}


def train(folder, groups, **settings):
    write_partitions([Partition(name, tuple(sensors)) for name, sensors in groups.items()], folder / "partitions.json")
    names = [name for sensors in groups.values() for name in sensors]
    past = pl.DataFrame(plant(2000, names=names))
    return api.train(past, partitions=folder / "partitions.json", **{"model": "linear"} | settings)


def figures_of(page):
    return [json.loads(text) for text in re.findall(r"data-figure='([^']*)'", page)]


def unpack(array):
    return np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"])


def text_of(page, name):
    part = re.search(rf'id="{name}".*?</(table|section)>', page, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", part)).split())


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return train(tmp_path_factory.mktemp("plant"), {"<b>": NAMES[:3], "plain": NAMES[3:]}, false_alarms_per_day=0.01)


@pytest.fixture(scope="module")
def week():
    """A fault of one tick, one in both partitions, a labelled event that is no fault, and a gap, which is silence."""
    columns = plant(10_000, first=2000)
    columns[SCRIPT][1001] += 9
    for name in (FORMULA, "e"):
        columns[name][5000:5020] += 4
    label = np.isin(np.arange(10_000), [1001, *range(5000, 5020), 6000])
    frame = pl.DataFrame(columns | {"label": label})
    return pl.concat([frame[:8000], frame[8300:]])


@pytest.fixture(scope="module")
def report(bundle, week, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    result = api.score(bundle, week, report=path)
    return path, path.read_text("utf-8"), result


def test_the_top_has_the_rates_the_noisiest_sensors_and_the_figures(report):
    _, page, result = report
    rate, share = len(result.alarms) / (len(result.scores) / 1440), result.scores["alarm"].mean()
    assert f"Alarms a day {rate:.2f} Alarms 5 Incidents 3 Time under alarm {share:.1%}" in text_of(page, "summary")
    assert f"{SCRIPT} 1 " in text_of(page, "noisiest")
    assert "2 of 3 caught" in text_of(page, "figures")
    assert text_of(page, "events").count("missed") == 1


def test_alarms_that_begin_together_are_one_incident(report):
    _, page, _ = report
    assert [part.count("<article") for part in re.findall("<details.*?</details>", page, re.DOTALL)[:3]] == [1, 2, 2]


def test_thinning_keeps_a_peak_of_one_tick(report):
    _, page, result = report
    line, *_, heat, _ = figures_of(page)[0]["data"]
    highest = result.scores["score"].max()
    assert len(unpack(line["y"])) < len(result.scores) / 2
    assert np.nanmax(unpack(line["y"])) == pytest.approx(highest)
    assert np.nanmax(np.array(heat["customdata"], float)) == pytest.approx(highest, abs=0.01)


@pytest.mark.parametrize("model", ["linear", "egad"])
def test_a_chart_shows_what_the_alarm_said_and_the_neighbours(week, tmp_path, model):
    bundle = train(tmp_path, {"all": NAMES}, model=model, steps=5, false_alarms_per_day=0.01)
    alarm = api.score(bundle, week[:1200], report=tmp_path / "report.html").messages[0]
    chart = figures_of((tmp_path / "report.html").read_text("utf-8"))[1]
    expected, measured = chart["data"][:2]
    tick = (np.datetime64(alarm.time[:-1]) - np.datetime64(measured["x0"])) // np.timedelta64(MINUTE, "ms")
    assert unpack(measured["y"])[tick] == alarm.sensors[0].value
    assert unpack(expected["y"])[tick] == pytest.approx(alarm.sensors[0].expected, abs=1e-4)
    assert any("neighbour" in title["text"] for title in chart["layout"]["annotations"])


def test_gaps_and_sensors_that_are_absent_or_left_out_are_listed(week, tmp_path):
    write_partitions([Partition("all", (*NAMES, "unused"))], tmp_path / "partitions.json")
    with pytest.warns(UserWarning, match="left out.*unused"):
        bundle = api.train(pl.DataFrame(plant(500)), model="linear", partitions=tmp_path / "partitions.json")
    with pytest.warns(UserWarning, match="masked: d"):
        api.score(bundle, week.drop("d"), report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.search(r"2026-01-07 22:\d\d:00 4.\d+h 1", text_of(page, "gaps"))
    assert "d 100.00%" in text_of(page, "missing")
    assert "unused" in text_of(page, "left-out")


def test_each_sensitivity_counts_the_alarms_of_a_bundle_set_to_it(bundle, week):
    history = from_frame(week)
    record = Record(bundle, history.span)
    spool_backtest(bundle, history, watch=record.add)
    trials = record.sensitivity.trials
    for trial in trials:
        assert trial.alarms == len(api.score(api.recalibrate(bundle, trial.rate), week).alarms.filter(kind="process"))
    assert trials[-1].alarms > 10 * record.sensitivity.own.alarms
    assert all(high.rate < low.rate for high, low in pairwise(trials))


def test_a_flood_in_many_partitions_stays_small_and_keeps_its_peak(tmp_path):
    groups = {f"unit-{unit}": [f"{unit}-{number}" for number in range(6)] for unit in range(40)}
    bundle = train(tmp_path, groups, false_alarms_per_day=1000)
    frame = pl.DataFrame(plant(3000, 2000, [name for names in groups.values() for name in names]))
    result = api.score(bundle, frame, report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"The 400 highest of {len(result.alarms):,} alarms" in page
    assert len(page.encode()) < 10_000_000
    heat = np.array(figures_of(page)[0]["data"][-2]["customdata"], float)
    assert len(heat) < len(groups)
    assert np.nanmax(heat) == pytest.approx(result.scores["score"].max(), abs=0.01)


@pytest.mark.filterwarnings("ignore:nothing was scored")
@pytest.mark.parametrize("ticks", [1, 3, 500])
def test_a_short_or_quiet_history_has_a_report(week, tmp_path, ticks):
    api.score(train(tmp_path, {"all": NAMES}, scorer="paper"), week[:ticks], report=tmp_path / "report.html")
    assert f"{ticks} tick" in (tmp_path / "report.html").read_text("utf-8")


def test_the_command_writes_the_same_report_and_no_name_into_its_csv(bundle, week, report, tmp_path):
    bundle.save(tmp_path / "bundle")
    week.write_parquet(tmp_path / "week.parquet")
    given = tmp_path / "bundle", tmp_path / "week.parquet"
    score(*given, scores=tmp_path / "scores.csv", report=tmp_path / "report.html")
    assert figures_of((tmp_path / "report.html").read_text("utf-8")) == figures_of(report[1])
    assert "=" not in (tmp_path / "scores.csv").read_text()
    with pytest.raises(InputError, match="the history itself"):
        score(*given, report=tmp_path / "week.parquet")
    with pytest.raises(InputError, match="add --report"):
        score(*given, truth=tmp_path / "faults.jsonl")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
def test_a_browser_draws_it_offline_in_utc_with_names_as_text(report):
    path, _, _ = report
    errors, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(offline=True, timezone_id="Asia/Tokyo", viewport={"width": 1200, "height": 1000})
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("#timeline .hm image")
        assert page.locator("#timeline .y2tick text").all_text_contents() == ["<b>", "plain"]
        assert page.evaluate("document.querySelector('.figure').layout.xaxis.range[0]").startswith("2026-01-02T09:20")

        # The highest incident is open from the start, and a click opens the other. Silence comes between them.
        marker = page.locator("#timeline .xy2 .point").nth(2).bounding_box()
        page.mouse.click(marker["x"] + marker["width"] / 2, marker["y"] + marker["height"] / 2)
        for incident in page.locator("details").all()[:2]:
            incident.locator(".annotation-text").first.wait_for()
        titles = page.locator("details").first.locator(".annotation-text")
        assert {title.removesuffix(" neighbour") for title in titles.all_text_contents()} == {SCRIPT, LINK, FORMULA}
        assert page.evaluate("[window.ran, document.querySelectorAll('a[href], a[*|href]').length]") == [None, 0]
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
