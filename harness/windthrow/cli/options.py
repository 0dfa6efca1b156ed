"""The options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from windthrow.cluster import backends
from windthrow.common.errors import InputError
lazy from windthrow.common.values import parse_duration
lazy from windthrow.scenario.cells import Cell, Overrides, load_cells, select_cases
lazy from windthrow.tools.matrix.cell_selection import match_names


def _set_context(name: str | None) -> None:
    """Store `name` in the environment, which a matrix's worker processes inherit."""
    if name:
        os.environ[backends.CONTEXT_VARIABLE] = name


_BACKEND_HELP = "local, docker, kind or kubernetes. By default local if it works, else docker."
Backend = Annotated[str | None, typer.Option("--backend", metavar="NAME", help=_BACKEND_HELP)]
Context = Annotated[
    str | None,
    typer.Option("--context", metavar="NAME", help="The cluster for --backend kubernetes.", callback=_set_context),
]
Results = Annotated[Path, typer.Option("--results", metavar="DIR", help="The directory for records.")]
Json = Annotated[bool, typer.Option("--json", help="Print only one JSON object per run on standard output.")]
Jobs = Annotated[str, typer.Option("-j", "--jobs", metavar="N", help="The number of parallel runs, or `auto`.")]
Exact = Annotated[bool, typer.Option("--exact", help="Take no shortcut: fork no process, and skip no wait.")]
Stack = Annotated[str | None, typer.Option("--stack", metavar="NAME", help="A shipped stack, overriding the file's.")]
Packages = Annotated[
    list[str] | None,
    typer.Option("--with", metavar="SPEC|PATH", help="Override a package with a version, wheel or checkout."),
]
Lock = Annotated[Path | None, typer.Option("--lock", metavar="RUN", help="Use this record's Python and packages.")]
Baseline = Annotated[
    Path | None, typer.Option("--baseline", metavar="FILE", help="Overrides the baseline.toml beside each scenario.")
]
Cells = Annotated[
    list[str] | None, typer.Option("--cell", metavar="TEXT", help="Only this cell, or those with TEXT in their names.")
]
Directories = Annotated[list[Path] | None, typer.Argument(metavar="[DIR...]", help="Searched recursively for results.")]
Case = Annotated[str | None, typer.Option("--case", metavar="NAME", help="By default the first.")]
_CELL_HELP = "The first cell with TEXT in its name, such as a trainer's."
CellPattern = Annotated[str | None, typer.Option("--cell", metavar="TEXT", help=_CELL_HELP)]
DEFAULT_RESULTS = Path("results")


def parse_timeout(option: str, text: str) -> float:
    try:
        if seconds := parse_duration(text):
            return seconds
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    raise InputError(f"{option}: must be greater than 0, got {text!r}")


def find_record(run: Path, results: Path) -> Path:
    """Return the directory `run`, which may be relative to `results` or have been moved there."""
    return next(filter(Path.exists, [run, results / run, results / run.name]), run)


def load_cell(file: Path, overrides: Overrides, case: str | None, pattern: str | None) -> Cell:
    cells = select_cases(load_cells(file, overrides, check_host=True), [case] if case else [])
    cell_ids = match_names([cell.id for cell in cells], [pattern] if pattern else [])
    return next(cell for cell in cells if cell.id in cell_ids)
