"""Child processes that cannot outlive their parent, even one that is killed outright.

A small watcher starts the command in a process group of its own, and holds a pipe from the parent. However the parent
ends, the pipe closes, and the watcher ends the group.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_GRACE_SECONDS = 15


@contextmanager
def tethered(
    command: Sequence[str | Path],
    log: Path,
    environment: Mapping[str, str] | None = None,
    keep_open: Sequence[int] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs `command` until the block ends. Ctrl-C does not reach it, so that the parent can stop things in order."""
    with (
        log.open("ab") as output,
        subprocess.Popen(
            [sys.executable, "-I", __file__, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            pass_fds=keep_open,
            start_new_session=True,
        ) as watcher,
    ):
        try:
            yield watcher
        finally:
            watcher.communicate()


def _watch(command: list[str]) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def end_with_parent() -> None:
        os.read(0, 1)
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
        child.kill()

    threading.Thread(target=end_with_parent, daemon=True).start()
    status = child.wait()
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    return status


if __name__ == "__main__":
    sys.exit(_watch(sys.argv[1:]))
