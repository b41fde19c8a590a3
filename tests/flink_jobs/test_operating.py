"""Watching a job, and changing its bundle."""

import json
import re
import time
from collections import Counter
from urllib.request import ProxyHandler, build_opener

import polars as pl

from plantwatch.broker.local import free_port
from plantwatch.ingest.times import format_time, parse_time
from streams import PARTITIONS, PERIOD, TICKS, assert_same_alarms
from support import descendants, listening_addresses, messages_on, plantwatch, started, wait_until


def test_status_and_metrics_tell_a_healthy_job_from_a_silent_feed_and_a_stopped_one(job):
    assert "No job has reported" in plantwatch("status", *job.outputs, status=1).stderr
    port = free_port()

    def metric(name):
        page = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read().decode()
        return sum(map(float, re.findall(rf"^flink_\w+_plantwatch_{name}\{{.*\}} (\S+)$", page, re.MULTILINE)))

    with started(*job.command, "--metrics-port", port) as process:
        job.wait_for_start()
        silent = job.status(1)
        assert (silent["alive"], silent["silent"]["count"]) == (True, PARTITIONS)
        assert silent["problems"] == ["It scores only 0 of the bundle's 100 sensors."]

        job.send(job.ticks(0, 50))
        job.wait_for_ticks(50)
        assert job.status(1)["warming_up"]["count"] == PARTITIONS

        job.send([*job.ticks(50, 120), b"broken", {"timestamp": 1772438400000, "name": "other", "value": 1}])
        wait_until(lambda: job.count("ticks") == 120 * PARTITIONS and job.count("unknown"))
        healthy = job.status()
        assert (healthy["scored_sensors"], healthy["unread"], healthy["device"]) == (100, 0, "cpu")
        assert healthy["bundle"] == job.stretch.alarms[0]["bundle"]
        assert plantwatch("status", *job.outputs).stdout.startswith("Healthy.")

        wait_until(lambda: metric("ticks") == 120 * PARTITIONS)
        assert [metric(name) for name in ("readings", "late", "unknown", "dead_letters")] == [12_000, 0, 1, 1]
        assert metric("open_alarms") == healthy["counts"]["open_alarms"]
        assert metric("inference_microseconds") > 0
        assert listening_addresses(descendants(process)) == {"127.0.0.1"}

        rival = plantwatch(*job.command, "--state", job.state.with_name("other"), status=2)
        assert "run in its shadow" in rival.stderr
        assert "Another job is using" in plantwatch(*job.command, status=2).stderr

    job.send(job.ticks(120, 130), first_arrival=parse_time(healthy["heard"]) - 600_000)
    stopped = job.status(1)
    assert (stopped["alive"], stopped["unread"]) == (False, 1000)
    assert re.fullmatch(r"The job was stopped at .* It is 1\d[.\d]*m behind its topic.", " ".join(stopped["problems"]))
    assert [entry["event"] for entry in job.journal()] == ["started", "stopped"]


def test_changing_bundles_under_traffic_scores_every_tick_and_closes_every_alarm(stretch, job, tmp_path):
    """To a bundle that lacks a sensor, in the middle of an alarm, and back."""
    pl.read_parquet(stretch.past).drop("AIT101").write_parquet(tmp_path / "past.parquet")
    plantwatch("train", tmp_path / "past.parquet", "--model", "linear", "--out", tmp_path / "candidate")
    scores = f"{job.topic}-scores"
    options = [*job.command[2:], "--score-topic", scores]
    change = job.tick_of(stretch.alarms[0]) + 1

    with started("run", stretch.bundle, *options):
        job.wait_for_start()
        job.trickle(job.ticks(0, change))
        job.wait_for_ticks(change)
    job.trickle(job.ticks(change, change + 20))
    assert "--take-over" in plantwatch("run", tmp_path / "candidate", *options, status=2).stderr
    with started("run", tmp_path / "candidate", *options, "--take-over"):
        job.trickle(job.ticks(change + 20, 500))
        job.wait_for_start()
        job.trickle(job.ticks(500, 600))  # the job is stopped while it is behind
    job.trickle(job.ticks(600))
    plantwatch("run", stretch.bundle, *options, "--take-over", "--until-end")

    first = stretch.readings[0]["timestamp"]
    scored = Counter(score["time"] for score in messages_on(job.brokers, scores))
    assert sorted(scored) == [format_time(first + tick * PERIOD) for tick in range(100, TICKS)]
    assert min(scored.values()) == PARTITIONS

    bundles = [entry["origin"]["bundle"] for entry in job.journal() if entry["event"] == "started"]
    assert bundles[0] == bundles[2] != bundles[1]
    assert "unscored" not in {entry["event"] for entry in job.journal()}
    last_words = {alarm["id"]: alarm for alarm in job.alarms()}
    assert job.tick_of(last_words[stretch.alarms[0]["id"]]) == change
    still_open = [alarm for alarm in last_words.values() if alarm["state"] != "closed"]
    assert len(still_open) == job.count("open_alarms") > 0
    listed = plantwatch("alarms", *job.outputs, "--open", "--json").stdout.splitlines()
    assert {json.loads(line)["id"] for line in listed} == {alarm["id"] for alarm in still_open}


def test_downtime_and_outages_give_the_backtests_alarms_and_a_live_silence_opens_by_itself(stretch, job, tmp_path):
    """The pump is in one shard, and stops the other's scoring too. Others' messages show that an hour has passed."""
    plantwatch("adjust", stretch.bundle, "--downtime", "P101A == 7", "--out", tmp_path / "bundle")
    readings = [*job.ticks(0, 200), *job.ticks(230)]
    for index, reading in enumerate(readings):
        if 400 <= job.tick_of({"time": format_time(reading["timestamp"])}) < 450:
            readings[index] = reading | {"value": 7}
    pl.DataFrame(readings).write_parquet(tmp_path / "history.parquet")
    plantwatch("score", tmp_path / "bundle", tmp_path / "history.parquet", "--alarms", tmp_path / "alarms.jsonl")
    expected = list(map(json.loads, (tmp_path / "alarms.jsonl").read_text().splitlines()))
    assert [job.tick_of(alarm) for alarm in expected if alarm["kind"] == "silence"] == [200, 200, 230, 230]
    assert not [alarm for alarm in expected if 400 < job.tick_of(alarm) < 550 and alarm["kind"] == "process"]

    before, now = len(job.ticks(0, 200)), int(time.time()) * 1000
    with started("run", tmp_path / "bundle", *job.command[2:], "--parallelism", 2):
        job.wait_for_start()
        job.send(readings[:before], first_arrival=now - 3_600_000)
        job.wait_for_ticks(200)
        job.send(3 * [{"timestamp": now, "name": "another plant's", "value": 1}])
        wait_until(lambda: [alarm["kind"] for alarm in job.alarms()].count("silence") == PARTITIONS)
        assert job.status(1)["silent"]["count"] == PARTITIONS
        job.trickle(readings[before:])
        job.wait_for_ticks(TICKS - 20)
    assert_same_alarms(job.alarms(), expected)
    assert job.count("readings") == len(readings)
    gaps = {(entry["first"], entry["last"]) for entry in job.journal() if entry["event"] == "unscored"}
    assert sorted([job.tick_of({"time": end}) for end in gap] for gap in gaps) == [[210, 329], [400, 549]]
