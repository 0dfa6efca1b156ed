"""The schema of a scenario's `stack`, and the stacks that ship with windthrow."""

import datetime
import re
from pathlib import Path
from typing import Annotated, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, model_validator

from windthrow.common import resources
from windthrow.common.values import Directory, FieldError, File, Model, Text, format_unknown

NEWEST_PYTHON = "3.15"
"""The newest Python that a stack moves to. The nodes' py-spy must be able to read it."""
PYTHONS = tuple(f"3.{minor}" for minor in range(8, int(NEWEST_PYTHON.split(".")[1]) + 1))
INDEX_OPTION = re.compile(r"(-i|-f|--index-url|--extra-index-url|--find-links)[ =]+(\S.*)|--no-index")


def _check_python(text: str) -> str:
    match = re.fullmatch(r"3\.(\d+)(\.\d+)?", text)
    if not match or int(match[1]) < 8:
        raise ValueError(f"{text!r} is not a Python version from 3.8 on, such as 3.11")
    return text


def check_requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"{text[:200]!r} is not a requirement such as xgboost==2.0.3") from None
    return text


def _check_index_option(text: str) -> str:
    if not INDEX_OPTION.fullmatch(text):
        raise ValueError("expected `--index-url URL`, `--extra-index-url URL`, `--find-links LOCATION` or `--no-index`")
    return text


class StackSpec(Model):
    """A Python environment of your own."""

    python: Annotated[Text, AfterValidator(_check_python)] | None = None
    """The Python version, 3.8 or later. By default the project's `.python-version`, else as the packages need."""
    packages: tuple[Annotated[Text, AfterValidator(check_requirement)], ...] = ()
    """Requirements, as pip writes them."""
    options: tuple[Annotated[Text, AfterValidator(_check_index_option)], ...] = ()
    """Where packages come from, as in a requirements file: `--index-url URL`, for example."""
    requirements: File | None = None
    """A requirements file, another package manager's lock file, or conda's `environment.yml`."""
    project: Directory | None = None
    """A directory with a `pyproject.toml` or `setup.py`. It is installed, at the versions in its lock file."""
    as_of: datetime.date | None = None
    """Use only what had been released before this day ended (UTC)."""

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not (self.packages or self.requirements or self.project):
            raise FieldError("a stack needs `packages`, `requirements` or `project`")
        return self


def get_shipped_directory() -> Path:
    return resources.get_path("scenarios") / "stacks"


def check_shipped_name(name: str) -> str:
    names = sorted(path.stem for path in get_shipped_directory().glob("*.toml"))
    if name not in names:
        raise ValueError(format_unknown("stack", name, names))
    return name
