"""Restores the Python and the packages of a record, for `--lock`."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from windthrow.common.errors import InputError
from windthrow.node.secrecy import PLACEHOLDER
from windthrow.record.reader import Record
from windthrow.stacks.lock import Lock
from windthrow.stacks.sources import parse_name


def restore_lock(directory: Path, current: Lock, log: Callable[[str], None]) -> Lock:
    """Return the lock of the record in `directory`. `current` supplies the indexes and local wheels."""
    python, file = str(Record(directory).metadata.get("python")), directory / "stack.lock"
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"--lock: cannot read {file}: {error}") from None
    current_pins, pins = {parse_name(pin): pin for pin in current.text.splitlines()}, []
    for number, pin in enumerate(lines, 1):
        if not re.match(r"\w[\w.-]*(==| @ )\S", pin):
            raise InputError(f"{file}:{number}: expected an exact requirement, got {pin[:200]!r}")
        name, _, url = pin.partition(" @ ")
        if PLACEHOLDER in url or (url.startswith("file:") and not Path.from_uri(url).exists()):
            pin = current_pins.get(parse_name(name), "")
            if _get_file_name(pin) != _get_file_name(url):
                raise InputError(f"{file}:{number}: cannot get {_get_file_name(url)}; pass it with --with")
            log(f"--lock: the record has no copy of {name}, so it comes from its current source, which may differ")
        pins.append(pin)
    if replaced_names := [name for name, pin in current_pins.items() if pin not in pins]:
        log(f"--lock overrides the current versions of {', '.join(replaced_names)}")
    return replace(current, python=python, text="".join(f"{pin}\n" for pin in pins), other_pythons=())


def _get_file_name(url: str) -> str:
    """Return the last segment of the path in `url`, which has a wheel's version or a repository's commit."""
    return url.partition("?")[0].rpartition("/")[2]
