"""`plantwatch broker`: a local Kafka."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from plantwatch.cli.options import results
from plantwatch.errors import PlantwatchError


def broker(
    data: Annotated[Path, typer.Option(metavar="DIR", help="Where the topics are kept.")],
    port: Annotated[int, typer.Option(min=1, max=65535)] = 9092,
) -> None:
    """Run a real Apache Kafka on loopback, until Ctrl-C."""
    from plantwatch.broker.local import start_broker

    with start_broker(data, port) as kafka, suppress(KeyboardInterrupt):
        results.print(f"Kafka is ready at {kafka.address}")
        kafka.process.wait()
        raise PlantwatchError(f"Kafka has stopped: the cause is in {kafka.log}.")
