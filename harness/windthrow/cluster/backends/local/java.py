"""Selects the Java runtime that a Spark release runs on."""

import re
import shutil
import subprocess
from pathlib import Path

from packaging.version import Version

from windthrow.common.errors import HarnessError

_JVM_DIRECTORY = Path("/usr/lib/jvm")


def find_java_home(spark_version: str) -> Path:
    """Return the home of the first installed Java that `spark_version` supports: `PATH`'s, else the system's."""
    spark_release = Version(spark_version).release
    min_version = 8 if spark_release < (4,) else 17
    # Before 4.2, Spark's Hadoop client calls `Subject.getSubject`, which raises from Java 23 (HADOOP-19212).
    max_version = 22 if spark_release < (4, 2) else None
    candidates = [shutil.which("java"), *sorted(_JVM_DIRECTORY.glob("*/bin/java"), reverse=True)]
    rejections = []
    for executable in dict.fromkeys(Path(path).resolve() for path in candidates if path):
        home, version = _read_properties(executable)
        if home and min_version <= version <= (max_version or version):
            return Path(home)
        rejections.append(f"{executable} is Java {version}" if home else f"{executable} does not run")
    supported_range = f"{min_version} to {max_version}" if max_version else f"{min_version} or later"
    raise HarnessError(
        f"Spark {spark_version} needs Java {supported_range}, but {'; '.join(rejections) or 'none is installed'}. "
        "Install one, such as the package `openjdk-17-jre-headless`, or use --backend docker"
    )


def _read_properties(executable: Path) -> tuple[str, int]:
    """Return the home directory and the major version of `executable`, or `("", 0)` if it reports none."""
    result = subprocess.run([executable, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
    home = re.search(r"java\.home = (.+)", result.stderr)
    version = re.search(r"java\.specification\.version = (?:1\.)?(\d+)", result.stderr)
    return (home[1], int(version[1])) if home and version else ("", 0)
