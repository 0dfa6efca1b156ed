"""`windthrow run` and `windthrow show`."""

import itertools
import json
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.console import Console

from windthrow.cli import options
from windthrow.common.errors import InputError
lazy from windthrow import api
lazy from windthrow.checker import Result
lazy from windthrow.cli import progress
lazy from windthrow.cli.terminal import Terminal
lazy from windthrow.record.reader import Record
lazy from windthrow.runner.tally import Tally, combine_statuses
lazy from windthrow.tools.report.grid import format_versions
lazy from windthrow.tools.report.text import to_printable


def run_scenario(
    scenario: Annotated[str, typer.Argument(metavar="NAME|FILE", help="A name from `windthrow list`, or a file.")],
    case: Annotated[list[str] | None, typer.Option("--case", metavar="NAME", help="Only this case.")] = None,
    cell_patterns: options.Cells = None,
    all_cells: Annotated[bool, typer.Option("--all", help="Every value of each axis, not only the first.")] = False,
    stack: options.Stack = None,
    with_packages: options.Packages = None,
    lock: options.Lock = None,
    repeat: Annotated[int, typer.Option(min=1, max=10_000, metavar="N", help="Run each cell N times.")] = 1,
    backend: options.Backend = None,
    context: options.Context = None,
    jobs: options.Jobs = "auto",
    exact: options.Exact = False,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
    shell: Annotated[bool, typer.Option("--shell", help="After each verdict, open a shell on the head.")] = False,
) -> None:
    """Run a scenario's cases, and judge each."""
    if shell and jobs not in ("1", "auto"):
        raise InputError("--shell requires one run at a time; omit -j")
    terminal = Terminal(as_json)
    terminal.keeps_nodes = shell
    with terminal.display.show_live():
        runs = api.run(
            scenario,
            case=case,
            cell=cell_patterns,
            backend=backend,
            results=results,
            all_cells=all_cells,
            stack=stack,
            packages=with_packages or (),
            lock=lock and options.find_record(lock, results),
            repeat=repeat,
            jobs=1 if shell else jobs,
            exact=exact,
            observer=terminal,
        )
    tallies = [
        Tally(cell, list(cell_runs), terminal.cells[cell].spec.expect.at_least)
        for cell, cell_runs in itertools.groupby(runs, lambda result: result.cell)
    ]
    if repeat > 1:
        for tally in tallies:
            terminal.echo(str(tally), "red" if tally.status else "green")
    elif len(tallies) > 1:
        terminal.echo(f"{sum(not tally.status for tally in tallies)} of {len(tallies)} as expected")
    raise typer.Exit(combine_statuses(tally.status for tally in tallies))


def show_run(
    run: Annotated[Path, typer.Argument(help="A run's directory, or its name under --results.")],
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
) -> None:
    """Show one run in full, judged again from its record."""
    record = Record(options.find_record(run, results))
    result, metadata = Result.from_record(record), record.metadata
    if as_json:
        print(json.dumps(result.model_dump(mode="json")))
        return
    Console(highlight=False, soft_wrap=True).print(progress.render_result(result))
    versions = ", ".join(format_versions(metadata["packages"]))
    lines = [metadata["title"]] if metadata["title"] else []
    lines.append(f"Started {metadata['started']} on the {metadata['backend']} backend")
    lines.append(f"Stack {metadata['stack']}: Python {metadata['python']}, {versions}")
    if metadata.get("memory_enforced_by"):
        lines.append(f"The memory cap was enforced by the {metadata['memory_enforced_by']}")
    lines.append("\nTrainings")
    for number, training in enumerate(record.history.trainings, 1):
        for attempt_number, attempt in enumerate(training.attempts, 1):
            fit_ends = ", ".join(f"{fit} {fit.end.how if fit.end else 'never ended'}" for fit in attempt.fits)
            span = f"rounds {attempt.first_round} to {attempt.completed_rounds}"
            span += f" of {attempt.target_rounds}" if attempt.target_rounds else ""
            fit_ends += f" (run {attempt.job_run} of the job)" if record.history.job_run_count > 1 else ""
            span = "no round" if attempt.first_round is None else span
            lines.append(f"  {number}.{attempt_number}  {attempt.fit_start.library}, {span}: {fit_ends}")
    lines.append("\nTimeline")
    events = record.read_events()
    rows = [(event.t, line) for event in events if (line := progress.describe_event(event, record.spec.faults))]
    lines += [f"  {seconds:7.2f}s  {line}" for seconds, line in sorted(rows, key=lambda pair: pair[0])]
    for path in sorted(record.directory.glob("stacks/*.txt")):
        lines += ["", path.read_text("utf-8", "replace").rstrip()]
    lines.append("\nLogs")
    lines += [f"  {log.path}" for log in record.list_logs()]
    print(to_printable("\n".join(lines)))
