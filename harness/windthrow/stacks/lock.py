"""A resolved stack."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from packaging.utils import canonicalize_name, parse_wheel_filename

from windthrow.common import cache
from windthrow.stacks.sources import Sources

PRIVATE_MARKER = "  # private"
"""Ends the line of a package that is not from the default index, without disclosing its index."""


@dataclass(frozen=True)
class Lock:
    python: str
    architecture: str
    text: str
    """One exact requirement per line. Local wheels are named by paths in the cache, which change with their content."""
    wheels_only: bool = False
    """Set for a kit's stack: building an untrusted source package would run its code on this machine."""
    sources: Sources = field(default_factory=Sources)
    origins_hash: str = ""
    """A hash of its private packages' indexes: two indexes can have different files for one version."""
    other_pythons: tuple[str, ...] = ()
    """The other Python versions that the stack may move to, if a release needs one."""

    @property
    def key(self) -> str:
        return cache.make_key(self.python, self.architecture, self.text + self.origins_hash)

    @property
    def needs_java(self) -> bool:
        return "pyspark" in self.versions

    @cached_property
    def versions(self) -> dict[str, str]:
        """Each package's version, by its canonical name. For a URL that is not a wheel, the URL."""
        versions: dict[str, str] = {}
        for line in self.text.splitlines():
            if match := re.match(r"([\w.-]+)\s*(?:==|@)\s*([^\s;]+)", line):
                version = match[2]
                if version.endswith(".whl"):
                    version = str(parse_wheel_filename(version.rpartition("/")[2].replace("%2B", "+"))[1])
                versions[canonicalize_name(match[1])] = version
        return versions


def get_platform_options(python: str, architecture: str) -> tuple[str, ...]:
    """Return options that make uv choose wheels for a node, regardless of the host."""
    return "--python-version", python, "--python-platform", f"{architecture}-manylinux_2_31"


def get_build_options(wheels_only: bool) -> tuple[str, ...]:
    """Return uv's options for `wheels_only`. pyspark is exempt: PyPI has only its source, and Apache owns the name."""
    return ("--only-binary", ":all:", "--no-binary", "pyspark") if wheels_only else ()
