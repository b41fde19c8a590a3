"""Progress bars, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

from plantwatch.cli.options import progress


@contextmanager
def progress_bar(label: str, first: float = 0, last: float = 1) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the point reached, such as a share or a time. Only a terminal shows the bar."""
    with Progress(console=progress, transient=True, disable=not progress.is_terminal) as bar:
        task = bar.add_task(label, total=last - first)
        yield lambda reached: bar.update(task, completed=reached - first)
