"""Java, and the jars that `pom.xml` declares: fetched once by Maven, or found in the folder PLANTWATCH_JARS."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from plantwatch.errors import PlantwatchError

Profile = Literal["broker", "connector"]

_POM = Path(__file__).with_name("pom.xml")


def find_java() -> str:
    """The one that Flink will take too."""
    home = os.environ.get("JAVA_HOME")
    if java := shutil.which("java", path=Path(home, "bin") if home else None):
        return java
    raise PlantwatchError(f"java is missing from {'JAVA_HOME' if home else 'PATH'}: install Java 25.")


def jar_folder(profile: Profile) -> Path:
    if given := os.environ.get("PLANTWATCH_JARS"):
        folder = Path(given, profile).resolve()
        if not any(folder.glob("*.jar")):
            raise PlantwatchError(f"{folder} has no jars: fill PLANTWATCH_JARS with `plantwatch jars --out FOLDER`.")
        return folder
    folder = user_cache_path("plantwatch") / "jars" / hashlib.sha256(_POM.read_bytes()).hexdigest()[:12] / profile
    if not folder.exists():
        _fetch(profile, folder)
    return folder


def _fetch(profile: Profile, folder: Path) -> None:
    find_java()
    if not (maven := shutil.which("mvn")):
        raise PlantwatchError(f"mvn is missing: install Maven to fetch the Kafka {profile}, or set PLANTWATCH_JARS.")
    print(f"Fetching the Kafka {profile} with Maven, once", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        fetched = Path(scratch, profile)
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={fetched}"]
        done = subprocess.run([maven, "-q", "-B", "-f", _POM, "-P", profile, *goal], capture_output=True, text=True)
        if done.returncode:
            cause = (done.stdout + done.stderr).strip().partition("\n")[0]
            raise PlantwatchError(f"Maven could not fetch the Kafka {profile} ({cause}); offline, set PLANTWATCH_JARS.")
        with suppress(OSError):  # another command got there first
            fetched.rename(folder)
