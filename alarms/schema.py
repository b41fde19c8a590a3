"""The alarm's JSON Schema. `python -m plantwatch.alarms.schema > docs/alarm.schema.json` publishes it."""

from typing import Any

import msgspec

from plantwatch.alarms.message import Alarm


def alarm_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Alarm)}


if __name__ == "__main__":
    print(msgspec.json.format(msgspec.json.encode(alarm_schema())).decode())
