import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import msgspec
import pytest

from plantwatch.alarms.message import Alarm, Suspect
from plantwatch.alarms.schema import alarm_schema

PUBLISHED = json.loads((Path(__file__).parents[2] / "docs/alarm.schema.json").read_text())
TIME = "2026-03-02T08:14:07Z"
ALARM = Alarm(f"p/{TIME}/sensor", "open", "sensor", "p", None, TIME, TIME, 1.0, (Suspect("a", None, 2.5, 1.0),), "7f3a")


def test_the_published_schema_is_current():
    assert json.loads(json.dumps(alarm_schema())) == PUBLISHED


def test_an_alarm_fits_the_schema_and_an_unknown_state_does_not():
    message = json.loads(msgspec.json.encode(ALARM))
    jsonschema.validate(message, PUBLISHED)
    assert message["sensors"] == [{"name": "a", "value": None, "expected": 2.5, "share": 1.0, "disagrees_with": []}]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(message | {"state": "over"}, PUBLISHED)


def test_alarms_and_bundles_are_read_without_torch():
    code = "import sys, plantwatch.alarms.message, plantwatch.detector.bundle; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
