"""`windthrow matrix`, `windthrow accept` and `windthrow report`."""

import datetime
import uuid
from pathlib import Path
from typing import Annotated

import typer

from windthrow.cli import options
from windthrow.cli.process import print_error
from windthrow.common.errors import InputError
lazy from windthrow.cli.scoreboard import Scoreboard
lazy from windthrow.cluster import backends
lazy from windthrow.common.values import format_unknown
lazy from windthrow.runner.capacity import Capacity, parse_jobs
lazy from windthrow.runner.tally import EXIT_NO_ANSWER
lazy from windthrow.tools.matrix import merge, results_file, shards
lazy from windthrow.tools.matrix.accept import update_baselines
lazy from windthrow.tools.matrix.cell_selection import resolve_paths, select_cells
lazy from windthrow.tools.matrix.launch import launch_matrix
lazy from windthrow.tools.matrix.plan import Settings, build_plan, start_shard
lazy from windthrow.tools.report import markdown
lazy from windthrow.tools.report.content import build_content
lazy from windthrow.tools.report.output import write_report
lazy from windthrow.tools.report.text import to_printable


def run_matrix(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH...]", help="Paths or names. By default ./scenarios, or the catalogue."),
    ] = None,
    tags: Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Only cells with this tag.")] = None,
    without: Annotated[list[str] | None, typer.Option(metavar="TAG", help="No cells with this tag.")] = None,
    patterns: options.Cells = None,
    axes: Annotated[Path | None, typer.Option(metavar="FILE", help="Cross every scenario with these axes.")] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run only this shard of the cells.")] = "1/1",
    label: Annotated[str, typer.Option(metavar="TEXT", help="Names the matrix; give all its shards the same.")] = "",
    baseline: options.Baseline = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Upgrade the packages that no stack pins.")] = False,
    reruns: Annotated[int, typer.Option(min=0, max=100, metavar="N", help="Run a changed cell N more times.")] = 2,
    give_up: Annotated[str | None, typer.Option(metavar="TIME", help="A cell is lost after this timeout.")] = None,
    stack: options.Stack = None,
    with_packages: options.Packages = None,
    lock: options.Lock = None,
    backend: options.Backend = None,
    context: options.Context = None,
    jobs: options.Jobs = "auto",
    exact: options.Exact = False,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
) -> None:
    """Run every cell in parallel, and report the differences from the baseline."""
    shard_spec, slots = shards.parse_shard(shard), parse_jobs(jobs)
    timeout = options.parse_timeout("--give-up", give_up) if give_up else None
    board = Scoreboard(as_json)
    if baseline and not baseline.exists():
        board.log(f"{baseline} does not exist, so cells are compared with `expect`")
    lock = lock and options.find_record(lock, results)
    settings = Settings(results, backend, baseline, axes, stack, tuple(with_packages or ()), exact, lock)
    scenario_paths = resolve_paths(paths or ())
    cells = select_cells(scenario_paths, settings.overrides, tags or (), patterns or (), board.log, without or ())
    name = f"{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}"
    plan = build_plan(name, cells, scenario_paths, settings, shard_spec, label)
    file = start_shard(plan, cells, settings, board.log, refresh)
    log_path = file.with_name(f"{name}.log")
    slots = slots or Capacity(plan.backend).get_parallelism()
    board.on_start(plan, slots, results)
    if plan.shard_cells:
        files, listener = list(dict.fromkeys(cell.path for cell in cells)), board.on_result
        launch_matrix(
            plan, files, settings, jobs=slots, max_reruns=reruns, timeout=timeout, log_path=log_path, listener=listener
        )
    comparisons = merge.compare_shard(results_file.read_results(file))
    board.on_finish(comparisons, log_path)
    raise typer.Exit(merge.get_exit_status(comparisons))


def accept_results(
    directories: options.Directories = None,
    patterns: options.Cells = None,
    issue: Annotated[str, typer.Option(metavar="URL", help="Link the cells that changed, or are named, to it.")] = "",
    baseline: options.Baseline = None,
    results: options.Results = options.DEFAULT_RESULTS,
) -> None:
    """Write the newest matrix's verdicts and causes to the baseline."""
    outcome = update_baselines(merge.load_results(directories or [results]), baseline, patterns or (), issue)
    for line in outcome.accepted_lines:
        print(to_printable(line))
    for line in outcome.refused_lines:
        print_error(f"not accepted: {line}")
    print("\n".join(f"wrote {path}" for path in outcome.written_paths) or "the baseline is unchanged")
    raise typer.Exit(EXIT_NO_ANSWER if outcome.refused_lines else 0)


def generate_report(
    directories: options.Directories = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: `report` in the first DIR.")
    ] = None,
    baseline: options.Baseline = None,
    label: Annotated[str, typer.Option(metavar="TEXT", help="Report on the matrix with this label.")] = "",
    backend_names: Annotated[
        list[str] | None, typer.Option("--backend", metavar="NAME", help="A backend that must have results.")
    ] = None,
    readme: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Also fill this file's markers, such as <!-- grid -->.")
    ] = None,
    results: options.Results = options.DEFAULT_RESULTS,
) -> None:
    """Merge shards and earlier matrix runs into HTML, Markdown, JSON and JUnit."""
    for name in backend_names or ():
        if name not in backends.NAMES:
            raise InputError(format_unknown("backend", name, backends.NAMES))
    for file in readme or ():
        if not file.is_file():
            raise InputError(f"{file}: there is no such file")
    directories = directories or [results]
    output = output or directories[0] / "report"
    content = build_content(merge.load_results(directories), baseline, label, backend_names or ())
    readmes = {file: markdown.fill_tables(file.read_bytes(), str(file), content) for file in readme or ()}
    for text in content.warnings:
        print_error(text)
    write_report(content, output, print_error)
    for file, data in readmes.items():
        file.write_bytes(data)
    for row in content.changes:
        if (comparison := row.comparison).exit_status:
            print(to_printable(f"{comparison.cell.id} on {row.backend}: {comparison.name}: {comparison.reason}"))
    print(f"{content.tally}\nwrote {output / 'index.html'}, with report.md, report.json and junit.xml")
    raise typer.Exit(content.exit_status)
