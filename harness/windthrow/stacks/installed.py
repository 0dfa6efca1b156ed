"""Packs an installed package into a wheel again, since an environment does not record which index it came from."""

import csv
import os
import re
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from windthrow.common import cache
from windthrow.common.errors import InputError
from windthrow.stacks.sources import PackageIndex


def is_installed(text: str) -> bool:
    """Check whether the requirement has the form `NAME @ file:///.../NAME.dist-info`."""
    return bool(re.fullmatch(r"file:.*\.(dist|egg)-info", Requirement(text).url or ""))


def repack_requirement(text: str) -> tuple[str, PackageIndex | None]:
    """Return a pin for an installed package, and an index with its wheel. Any other requirement is unchanged."""
    if not is_installed(text):
        return text, None
    directory = Path(url2pathname(urlparse(str(Requirement(text).url)).path))
    try:
        return _repack_distribution(directory)
    except (OSError, ValueError) as error:
        advice = "give a requirements file that names its index as the stack"
        raise InputError(f"{directory}: cannot copy this package, whose index is unknown: {error}; {advice}") from None


def _repack_distribution(directory: Path) -> tuple[str, PackageIndex]:
    rows = csv.reader((directory / "RECORD").read_text("utf-8").splitlines())
    # Scripts lie outside site-packages, and are generated again from the entry points.
    members = {row[0] for row in rows if row and not row[0].startswith(("..", "/")) and "__pycache__" not in row[0]}
    members -= {f"{directory.name}/{name}" for name in ("INSTALLER", "RECORD", "REQUESTED", "direct_url.json")}
    members |= {f"{directory.name}/METADATA", f"{directory.name}/WHEEL"}
    files = {member: directory.parent / member for member in sorted(members)}
    content_key = cache.hash_contents(files.items())
    package = PathDistribution(directory)
    tags = re.findall(r"(?m)^Tag: (\w+)-(\w+)-(\S+)", package.read_text("WHEEL") or "")
    tag = "-".join(".".join(sorted(set(parts))) for parts in zip(*tags, strict=True))
    if (package.read_text("INSTALLER") or "").strip() == "conda" and not tag.endswith("-any"):
        raise ValueError("it is compiled against conda's libraries")
    name, version = canonicalize_name(package.name), Version(package.version)

    def write_wheel(output_directory: Path) -> None:
        path = output_directory / f"{name.replace('-', '_')}-{version}-{tag}.whl"
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as wheel:
            for member, file in files.items():
                if file == directory / "METADATA":
                    # The stack lists the installed dependencies. uv would look up any other on the default index.
                    wheel.writestr(member, re.sub(rb"(?mi)^Requires-Dist:.*\n?", b"", file.read_bytes()))
                else:
                    wheel.write(file, member)
            wheel.writestr(os.path.join(directory.name, "RECORD"), "".join(f'"{member}",,\n' for member in files))

    entry = cache.ensure_entry("wheels", content_key, write_wheel)
    return f"{name}=={version}", PackageIndex(entry.as_uri(), is_flat=True)
