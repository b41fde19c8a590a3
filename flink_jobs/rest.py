"""A Flink cluster, through its REST API."""

import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import msgspec

from plantwatch.errors import InputError, PlantwatchError
from plantwatch.flink_jobs.launch import root_cause

ENDED = ("FAILED", "CANCELED", "FINISHED")

_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Cluster:
    address: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+:\d{1,5}", self.address):
            raise InputError(f"{self.address!r} is not a job manager's address: write HOST:PORT.")

    def version(self) -> str:
        return str(self._call("config")["flink-version"])

    def newest_job(self, name: str) -> tuple[str, str] | None:
        """Its id and state."""
        jobs = [job for job in self._call("jobs/overview")["jobs"] if job["name"] == name]
        newest = max(jobs, key=lambda job: job["start-time"], default=None)
        return newest and (newest["jid"], newest["state"])

    def latest_checkpoint(self, job: str) -> str | None:
        latest = self._call(f"jobs/{job}/checkpoints")["latest"]
        found = [latest[kind] for kind in ("completed", "savepoint", "restored") if latest[kind]]
        return max(found, key=lambda checkpoint: checkpoint["id"])["external_path"] if found else None

    def failure(self, job: str) -> str | None:
        entries = self._call(f"jobs/{job}/exceptions")["exceptionHistory"]["entries"]
        return root_cause(entries[-1]["stacktrace"]) or entries[-1]["exceptionName"] if entries else None

    def cancel(self, job: str) -> None:
        self._call(f"jobs/{job}?mode=cancel", "PATCH", {})

    def stop(self, job: str, folder: str | None) -> str:
        """Returns the savepoint's path. Without a folder it goes to the cluster's own."""
        request = self._call(f"jobs/{job}/stop", "POST", {"targetDirectory": folder})["request-id"]
        while not (outcome := self._call(f"jobs/{job}/savepoints/{request}").get("operation")):
            time.sleep(0.2)
        if "location" not in outcome:
            cause = root_cause(outcome["failure-cause"]["stack-trace"])
            raise PlantwatchError(f"The savepoint failed ({cause}), so the job goes on: see Flink's web page.")
        return str(outcome["location"])

    def _call(self, path: str, method: str = "GET", body: object = None) -> Any:
        data = None if body is None else msgspec.json.encode(body)
        request = Request(f"http://{self.address}/{path}", data, {"Content-Type": "application/json"}, method=method)
        try:
            # No proxy, as Flink's own client uses none.
            with build_opener(ProxyHandler({})).open(request, timeout=_TIMEOUT_SECONDS) as response:
                return msgspec.json.decode(response.read())
        except HTTPError as error:
            cause = error.read().decode(errors="replace").partition("\\n")[0][:300]
            raise PlantwatchError(f"Flink at {self.address} refused ({cause}): see its web page.") from error
        except (OSError, msgspec.DecodeError) as error:
            raise PlantwatchError(f"No Flink answers at {self.address} ({error}): check --cluster.") from error
