"""The commands for scenario files: `check`, `list`, `new` and `schema`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from windthrow.common.errors import InputError
lazy from windthrow.cli import reference
lazy from windthrow.scenario import catalogue, cells
lazy from windthrow.tools.discovery.starter import render_starter


def check_scenarios(files: Annotated[list[str], typer.Argument(metavar="NAME|FILE...")]) -> None:
    """Validate scenarios without running them."""
    status = 0
    for name in files:
        try:
            all_cells = cells.load_cells(catalogue.find_scenario(name))
            for cell in {repr(cell.spec.workload): cell for cell in all_cells}.values():
                cell.assemble_job()
            print(f"{name}: ok, {len(all_cells)} cell{'s' if len(all_cells) > 1 else ''}")
        except InputError as error:
            print(error, file=sys.stderr)
            status = 2
    raise typer.Exit(status)


def list_scenarios() -> None:
    """List the scenarios that ship with windthrow, and those in ./scenarios."""
    paths = catalogue.list_scenarios()
    width = max(map(len, paths), default=0) + 2
    for name, path in paths.items():
        try:
            all_cells = cells.load_cells(path)
            cases = ", ".join(dict.fromkeys(cell.case for cell in all_cells))
            description = f"{all_cells[0].spec.title}\n{'':{width}}cases: {cases}"
        except InputError as error:
            description = f"not valid: {str(error).splitlines()[0]}"
        print(f"{name:{width}}{description}")


def create_scenario(
    script: Annotated[Path, typer.Argument(help="Your training script.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="By default SCRIPT's name, here.")] = None,
) -> None:
    """Write an initial scenario for your script."""
    output = output or Path(f"{script.stem}.yaml")
    if not script.is_file():
        raise InputError(f"{script}: there is no such file")
    text = render_starter(script, output)
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}; name another file with -o") from None
    print(f"wrote {output}; read it, then: windthrow run {output}")


def print_schema(markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference.")] = False) -> None:
    """Print the JSON Schema of scenario files, for editors."""
    print(reference.render_page() if markdown else json.dumps(reference.build_schema(), indent=2))
