"""`windthrow kit` and `windthrow replay`."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
lazy from packaging.utils import canonicalize_name

from windthrow.cli import options
lazy from windthrow.checker import Result
lazy from windthrow.cli.terminal import Session, Terminal, open_session
lazy from windthrow.common.errors import InputError
lazy from windthrow.node import layout
lazy from windthrow.runner.capacity import parse_jobs
lazy from windthrow.runner.tally import EXIT_EXPECTED, EXIT_NO_ANSWER, EXIT_UNEXPECTED
lazy from windthrow.scenario import overrides
lazy from windthrow.scenario.cells import Cell
lazy from windthrow.stacks.spec import StackSpec
lazy from windthrow.tools.kit import run_lookup, safety
lazy from windthrow.tools.kit.manifest import ISSUE, KitManifest
lazy from windthrow.tools.kit.pack import pack_kit
lazy from windthrow.tools.matrix.state import State
lazy from windthrow.tools.report.text import format_names, to_printable

_MAX_LISTED, _FLAKY_REPEATS = 30, 5


def create_kit(
    run: Annotated[str, typer.Argument(help="A run's directory, or a scenario's name for its newest failure.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default the scenario's name, as a .zip.")
    ] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Data or unused code to pack too: a file or a directory.")
    ] = None,
    results: options.Results = options.DEFAULT_RESULTS,
) -> None:
    """Pack a run into a zip for a bug report, without secrets or data."""
    record = run_lookup.find_record(run, results)
    output = output or Path(f"{Path(record.metadata['scenario']).name}.zip")
    manifest = pack_kit(record, output, include or ())
    lines = [f"{record.metadata['cell']}: {manifest.state}", f"from {record.directory}", "packed:"]
    lines += [f"  {name}" for name in manifest.contents]
    lines += ["  the scenario, the pins, the run's page, logs and stack traces", "left out:"]
    lines += [f"  {line}" for line in manifest.left_out]
    if manifest.lacks:
        lines.append(f"a replay will lack {', '.join(manifest.lacks)}, so its outcome may differ")
    lines.append(f"wrote {output} ({output.stat().st_size / 1000:,.0f} KB); the text of the report is its {ISSUE}")
    print(to_printable("\n".join([*lines, "read it before you share it: the logs contain the job's output"])))


def replay_kit(
    file: Annotated[Path, typer.Argument(help="A kit.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Run it without asking.")] = False,
    with_packages: options.Packages = None,
    repeat: Annotated[int | None, typer.Option(min=1, max=100, metavar="N", help="Run it N times.")] = None,
    backend: options.Backend = None,
    context: options.Context = None,
    jobs: options.Jobs = "auto",
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
) -> None:
    """Rebuild a kit's stack, run it, and report whether the verdict and first cause are reproduced."""
    extra_packages, parallelism = overrides.parse_overrides(None, with_packages), parse_jobs(jobs)
    with safety.open_kit(file, extra_packages) as (manifest, cell):
        _confirm_replay(manifest, cell, yes)
        repeat = repeat or (1 if manifest.seen >= manifest.runs else _FLAKY_REPEATS)
        terminal = Terminal(as_json, lambda run: {"reproduced": manifest.is_reproduced_by(run, cell.spec.expect)})
        with open_session(cell, backend, results, terminal, exact=True) as session:
            setup = session.prepare_cell(cell, wheels_only=True)
            installed_names = {canonicalize_name(line.partition(" @ ")[0]) for line in setup.lock.text.splitlines()}
            if missing_names := [name for name in manifest.packages if canonicalize_name(name) not in installed_names]:
                raise _create_missing_error(missing_names)
            raise typer.Exit(_report_replay(session, manifest, cell, session.run_all([setup] * repeat, parallelism)))


def _describe_cell(cell: Cell) -> Iterator[tuple[str, str]]:
    spec, workload, job = cell.spec, cell.spec.workload, cell.assemble_job()
    yield "cluster", f"{spec.cluster.engine}, with {spec.cluster.workers} worker(s) and no route out"
    command = shlex.join("python" if argument == layout.PYTHON else argument for argument in job.command)
    yield "job", f"the built-in trainer {workload.trainer}" if workload.trainer else command
    if workload.verify:
        yield "verify", workload.verify
    yield from (("variable", f"{name}={value}") for name, value in workload.env.items())
    for bucket in workload.buckets:
        yield "bucket", f"{bucket.name}, from {bucket.source}" if bucket.source else bucket.name
    for fault in spec.faults:
        yield "fault", fault.format_verbose()
    if user_files := [name for name, path in job.files.items() if not path.parent.match("node/trainers")]:
        yield "files", format_names(user_files, _MAX_LISTED)
    assert isinstance(spec.stack, StackSpec)
    pins = (cell.directory / str(spec.stack.requirements)).read_text("utf-8-sig").split()
    yield "installs", f"for Python {spec.stack.python}, as wheels: {' '.join(pins)}"
    if cell.overlays:
        yield "with", " ".join(cell.overlays)


def _create_missing_error(packages: list[str]) -> InputError:
    return InputError(to_printable(f"this kit lacks {', '.join(packages)}: pass a wheel or a checkout with --with"))


def _confirm_replay(manifest: KitManifest, cell: Cell, is_confirmed: bool) -> None:
    rows = [("claims", f"{manifest.state.label}: {manifest.reason}"), *_describe_cell(cell)]
    if cell.reference:
        rows += [(f"twin {name}", text) for name, text in _describe_cell(cell.reference)]
    rows += [("lacks", line) for line in manifest.left_out[:_MAX_LISTED]]
    print("This kit contains third-party code. Unzip it to review it.", file=sys.stderr)
    for name, text in rows:
        print(f"  {name:<8} {' '.join(to_printable(text).split())}", file=sys.stderr)
    if len(cell.extra_overlays) < len(manifest.packages):
        raise _create_missing_error(manifest.packages)
    if not (is_confirmed or sys.stdin.isatty()):
        raise InputError("nothing was run: stdin is not a terminal, so pass --yes to confirm")
    if not (is_confirmed or typer.confirm("Run it?", err=True)):
        raise InputError("nothing was run")


def _report_replay(session: Session, manifest: KitManifest, cell: Cell, runs: list[Result]) -> int:
    """Print whether `runs` reproduce `manifest`, and return the exit status."""
    states = [State.from_judgement(result, cell.spec.expect) for result in runs]
    answers = [state for state in states if state.verdict.is_conclusive]
    if manifest.lacks:
        session.echo(f"this replay lacked {', '.join(manifest.lacks)}: compare its reason with the kit's", "yellow")
        answers = []
    if match_count := sum(manifest.is_reproduced_by(result, cell.spec.expect) for result in runs):
        rate = f" in {match_count} of {len(runs)} runs" if len(runs) > 1 else ""
        session.echo(f"reproduced{rate}: {manifest.state}", "bold green")
        return EXIT_EXPECTED
    observed_text = " or ".join(dict.fromkeys(map(str, answers or states)))
    outcome = "not reproduced" if answers else "no answer"
    session.echo(f"{outcome}: the kit has {manifest.state}, and here it is {observed_text}", "bold yellow")
    return EXIT_UNEXPECTED if answers else EXIT_NO_ANSWER
