"""Finds the files and packages that a command, a shell script or a notebook needs."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from windthrow.common.errors import InputError

_WORD = re.compile(r"[\w.+@%/-]+")
_CODE_SUFFIXES = (".py", ".ipynb", ".zip", ".jar", ".egg", ".yaml", ".yml")
_SH_SUFFIXES = (".sh", ".bash")
_MAX_SCRIPT_BYTES = 5_000_000
_NOTEBOOK_RUNNERS = {"papermill": "papermill", "nbconvert": "nbconvert", "jupyter execute": "nbclient"}
NOTEBOOK_PACKAGES = ("nbclient", "ipykernel")


def is_shell_script(file: Path) -> bool:
    with file.open("rb") as stream:
        shebang = re.match(rb"(\xef\xbb\xbf)?#!.*\b(ba|da|z)?sh\b", stream.readline(100))
    return file.suffix in _SH_SUFFIXES or bool(shebang)


def find_code_files(argv: list[str], root: Path) -> list[Path]:
    """Return the scripts, notebooks and settings that `argv` names, directly or through a shell script."""
    files: dict[Path, None] = {}
    queue = [(" ".join(map(shlex.quote, argv)), root), *((word, root) for word in argv if " " in word)]
    while queue:
        text, script_dir = queue.pop()
        for file in (path for path in _find_named_files(text, root, script_dir) if path not in files):
            if is_shell_script(file):
                queue.append((_read_shell_script(file), file.parent))
                files[file] = None
            elif file.suffix in _CODE_SUFFIXES or file.name == "Makefile":
                files[file] = None
    return sorted(files)


def split_shell_words(text: str) -> list[str]:
    try:
        return shlex.split(text, comments=True)
    except ValueError:
        return text.split()


def _find_named_files(text: str, root: Path, script_dir: Path) -> Iterator[Path]:
    """Yield the files that `text` names, if they are under `root` or their path starts with `..`."""
    cd_targets = [base / name for name in re.findall(r"\bcd +([\w.][\w./-]*)", text) for base in (root, script_dir)]
    for name in dict.fromkeys([*split_shell_words(text), *_WORD.findall(text)]):
        # As in "$(dirname "$0")/train.py", what comes before a slash may have been a variable.
        variants = (name, name.partition("/")[2], f"{name.partition('.')[0]}.py")
        candidates = (base / variant for variant in variants for base in (root, script_dir, *cd_targets))
        for file in (Path(os.path.normpath(path)) for path in candidates if os.path.isfile(path)):
            if file.is_relative_to(root) or name.startswith(".."):
                yield file


def _read_shell_script(file: Path) -> str:
    """Return the text of `file` without comments."""
    data = file.read_bytes()
    if data.startswith(b"\xef\xbb\xbf"):
        raise InputError(f"{file}:1: a shell cannot read a script that starts with a byte order mark; save it without")
    if (offset := data.find(b"\r\n")) >= 0:
        line = data.count(b"\n", 0, offset) + 1
        raise InputError(f"{file}:{line}: a shell cannot read Windows line endings (CRLF); save it with LF")
    return re.sub(r"(?m)^\s*#.*", "", data.decode(errors="replace"))


def read_notebook_code(file: Path) -> list[str]:
    """Return the source of each code cell."""
    try:
        notebook = json.loads(file.read_bytes())
        language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
        cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    except json.JSONDecodeError as error:
        raise InputError(f"{file}:{error.lineno}: this is not a notebook: {error.msg}") from None
    except ValueError, KeyError, TypeError, AttributeError:
        raise InputError(f"{file}:1: this is not a notebook of format 4") from None
    if str(language).lower() != "python":
        raise InputError(f"{file}:1: this notebook is in {language}, and only Python can be run")
    return cells


def _read_texts(argv: list[str], files: Iterable[Path]) -> Iterator[str]:
    yield " ".join(argv)
    for file in files:
        if file.suffix in (".py", ".ipynb", "", *_SH_SUFFIXES) and file.stat().st_size <= _MAX_SCRIPT_BYTES:
            yield re.sub(r"(?m)^\s*#.*", "", file.read_text("utf-8", "replace"))


def matches_any_text(pattern: str, argv: list[str], files: Iterable[Path]) -> bool:
    return any(re.search(pattern, text) for text in _read_texts(argv, files))


def list_notebook_packages(argv: list[str], files: Iterable[Path]) -> list[str]:
    """Return the packages that `argv` needs in order to run a notebook."""
    texts = list(_read_texts(argv, filter(is_shell_script, files)))
    runners = [package for command, package in _NOTEBOOK_RUNNERS.items() if any(command in text for text in texts)]
    return [*runners, "ipykernel"] if runners else []
