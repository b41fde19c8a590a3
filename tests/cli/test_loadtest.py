import re
from types import SimpleNamespace

from plantwatch.broker.client import Kafka
from streams import Job
from support import plantwatch, started

SMALL = ["loadtest", "--sensors", 50, "--rate", 4000, "--max-rate", 4000, "--step", "5s"]


def assert_reports_a_step(output):
    rate, alarms, caught, faults = re.search(
        r"^ +([\d,]+) .* ms +(\d+)  (\d+) of (\d+)$", output, re.MULTILINE
    ).groups()
    assert rate == "4,000"
    assert 0 < int(caught) <= min(int(faults), int(alarms))
    assert re.search("Highest rate held|No rate was held", output)


def test_it_runs_a_job_on_topics_of_its_own_and_deletes_them(brokers):
    assert_reports_a_step(plantwatch(*SMALL, "--brokers", brokers).stdout)
    with Kafka(brokers).consumer() as consumer:
        assert [topic for topic in consumer.topics() if "loadtest" in topic] == []


def test_it_loads_a_job_that_is_running_but_not_a_topic_in_use(brokers, topic, tmp_path):
    plantwatch("generate", "--sensors", 50, "--ticks", 3000, "--out", tmp_path / "past.parquet")
    plantwatch("train", tmp_path / "past.parquet", "--model", "linear", "--out", tmp_path / "bundle")
    job = Job(SimpleNamespace(bundle=tmp_path / "bundle"), brokers, topic, tmp_path / "state")
    command = [*SMALL, *job.outputs, "--topic", topic, "--bundle", tmp_path / "bundle"]
    with started(*job.command):
        job.wait_for_start()
        assert_reports_a_step(plantwatch(*command).stdout)
        assert "--append" in plantwatch(*command, status=2).stderr
