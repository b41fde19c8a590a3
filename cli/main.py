"""The `plantwatch` command. Each command imports its heavy libraries only when it runs."""

import os
import signal
import sys

import typer

from plantwatch.cli.adjust import adjust
from plantwatch.cli.alarms import alarms
from plantwatch.cli.broker import broker
from plantwatch.cli.cluster import stop, submit
from plantwatch.cli.compare import compare
from plantwatch.cli.demo import demo
from plantwatch.cli.evaluate import evaluate
from plantwatch.cli.generate import generate
from plantwatch.cli.inspect import inspect
from plantwatch.cli.jars import jars
from plantwatch.cli.loadtest import loadtest
from plantwatch.cli.options import progress
from plantwatch.cli.partition import partition
from plantwatch.cli.replay import replay
from plantwatch.cli.run import run
from plantwatch.cli.score import score
from plantwatch.cli.status import status
from plantwatch.cli.train import train
from plantwatch.errors import InputError, PlantwatchError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (
    demo,
    generate,
    replay,
    inspect,
    partition,
    train,
    score,
    evaluate,
    compare,
    adjust,
    run,
    submit,
    stop,
    status,
    alarms,
    loadtest,
    broker,
    jars,
):
    app.command()(command)


@app.callback()
def _plantwatch() -> None:
    """Anomaly detection for plants with thousands of sensors, on Apache Flink."""


def main() -> None:
    # A service manager's stop unwinds like Ctrl-C, so that child processes are shut down in order.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # By default torch's threads spin while they wait, and on a busy machine training takes many times as long.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    try:
        app()
    except (PlantwatchError, OSError) as error:
        progress.print(f"error: {error}")
        wrong_input = (InputError, FileNotFoundError, IsADirectoryError, NotADirectoryError)
        sys.exit(2 if isinstance(error, wrong_input) else 1)


if __name__ == "__main__":  # as `flink run -pym` starts it
    main()
