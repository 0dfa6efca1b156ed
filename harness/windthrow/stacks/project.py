"""A project's requirements for its stack: a Python version, its dependencies, and its locked versions."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from email.parser import BytesHeaderParser
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from windthrow.common.errors import InputError
from windthrow.stacks import local, pythons, sources
from windthrow.stacks.lock_files import base, pdm
from windthrow.stacks.pythons import PythonChoice
from windthrow.stacks.solver import SolveRequest


def read_declared_indexes(directory: Path) -> list[str]:
    """Return the indexes that the project in `directory` declares for uv, Poetry or PDM, as options to search first."""
    tools = local.read_pyproject(directory, "tool")
    tables = [*tools.get("uv", {}).get("index", []), *tools.get("poetry", {}).get("source", [])]
    options = [_format_option(table) for table in tables if "url" in table and not sources.is_pypi(table["url"])]
    if "pdm" in tools:
        options += [option.replace("--index-url", "--extra-index-url") for option in pdm.read_options(directory)]
    return options


def _format_option(index: dict[str, Any]) -> str:
    return f"{'--find-links' if index.get('format') == 'flat' else '--extra-index-url'} {index['url']}"


@dataclass(frozen=True)
class Project:
    directory: Path
    lock: Path | None
    python: str | None
    """The Python version that the stack requests."""
    locked_pythons: SpecifierSet
    """The Python versions for which its lock is valid."""
    log: Callable[[str], None]

    def __post_init__(self) -> None:
        if not local.is_project(self.directory):
            raise InputError(f"{self.directory}: there is no pyproject.toml or setup.py in this directory")

    @cached_property
    def pythons(self) -> PythonChoice:
        spec = self._parse_specifier(self._metadata["Requires-Python"]) & self._declared_python
        return PythonChoice(self._pinned_python or pythons.choose_default(spec), bool(self._pinned_python), spec)

    @cached_property
    def wheel(self) -> str | None:
        """Its wheel, as a requirement. None for an application whose pyproject.toml only lists dependencies."""
        python = self._pinned_python or pythons.choose_default(self._declared_python)
        return local.make_requirement(self.directory, python, self.log) if local.is_package(self.directory) else None

    @property
    def dependency_key(self) -> tuple[str, bool]:
        """The parts of its wheel that affect other packages. Editing its code does not change them."""
        return str(self._metadata), self._is_pure

    def get_wheel(self, python: str) -> str | None:
        is_reusable = not self.wheel or self._is_pure
        return self.wheel if is_reusable else local.make_requirement(self.directory, python, self.log)

    def build_request(self, dependencies: base.Dependencies) -> SolveRequest:
        """Return the project's requirements beyond `dependencies`, the content of its lock."""
        # The wheel is omitted if it would tie the stack to one Python, or conflict with a `-e .` among the pins.
        lines = [line for line in dependencies.requirements if line.startswith("-e") or self.directory.as_uri() in line]
        requirements = [self.wheel] if self.wheel and self._is_pure and not dependencies.files and not lines else []
        if self.lock and self.lock.name in ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"):
            return SolveRequest(requirements)
        table, tools = local.read_pyproject(self.directory, "project"), local.read_pyproject(self.directory, "tool")
        poetry = tools.get("poetry", {})
        if not self.lock and (poetry.get("source") or (poetry.get("dependencies") and not self.wheel)):
            cause = "Poetry's sources and dependencies are read from poetry.lock, which is missing; run `poetry lock`"
            raise base.make_error(self.directory / "pyproject.toml", "tool.poetry", cause)
        if "pdm" in tools:
            requirements += pdm.read_options(self.directory)
        # For dynamic dependencies uv would run a build in the user's directory, so they are read from the wheel.
        if "dependencies" in table and "optional-dependencies" not in table.get("dynamic", []):
            indexes = [index for index in tools.get("uv", {}).get("index", []) if isinstance(index, dict)]
            options = [_format_option(index) for index in indexes if index.get("explicit") and "url" in index]
            return SolveRequest(requirements, (), [self.directory / "pyproject.toml"], explicit_indexes=options)
        return SolveRequest([*self._metadata.get_all("Requires-Dist", []), *requirements])

    @cached_property
    def _pinned_python(self) -> str | None:
        pin = self.directory / ".python-version"
        match = re.search(r"3\.\d+", pin.read_text("utf-8-sig", "replace").replace("\0", "")) if pin.is_file() else None
        return self.python or (match[0] if match else None)

    @cached_property
    def _declared_python(self) -> SpecifierSet:
        requires_python = local.read_pyproject(self.directory, "project").get("requires-python")
        return self._parse_specifier(requires_python) & self.locked_pythons

    def _parse_specifier(self, text: object) -> SpecifierSet:
        try:
            return SpecifierSet(str(text or ""))
        except InvalidSpecifier:
            raise InputError(f"{self.directory}: requires-python is {text!r}; expected e.g. >=3.11") from None

    @property
    def _is_pure(self) -> bool:
        return bool(re.search(r"py3-none-[^-]+\.whl$", self.wheel or ""))

    @cached_property
    def _metadata(self) -> Message:
        if not self.wheel:
            return Message()
        with zipfile.ZipFile(Path.from_uri(self.wheel.partition(" @ ")[2])) as archive:
            name = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            return BytesHeaderParser().parsebytes(archive.read(name))
