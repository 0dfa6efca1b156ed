"""`windthrow bisect`: runs a cell on each release that the bisection selects, and prints each step."""

from typing import Annotated
lazy from dataclasses import replace

import typer
lazy from packaging.utils import canonicalize_name
lazy from packaging.version import InvalidVersion, Version

from windthrow.cli import options
from windthrow.common.errors import InputError
lazy from windthrow import stacks
lazy from windthrow.cli.terminal import Session, Terminal, open_session
lazy from windthrow.common.programs import uv
lazy from windthrow.common.values import format_unknown
lazy from windthrow.runner.capacity import parse_jobs
lazy from windthrow.runner.setup import Setup
lazy from windthrow.runner.tally import EXIT_EXPECTED, EXIT_NO_ANSWER, EXIT_UNEXPECTED
lazy from windthrow.scenario.catalogue import find_scenario
lazy from windthrow.scenario.cells import Cell
lazy from windthrow.scenario.overrides import parse_overrides
lazy from windthrow.stacks import releases
lazy from windthrow.stacks.spec import NEWEST_PYTHON
lazy from windthrow.tools.matrix.state import State
lazy from windthrow.tools.search.bisect import Bisection, InconclusiveError, InstallationError, Step

type Bounds = tuple[Version | None, Version | None]


def bisect_releases(
    scenario: Annotated[str, typer.Argument(metavar="NAME|FILE", help="A name from `windthrow list`, or a file.")],
    package: Annotated[str, typer.Option("--package", metavar="NAME", help="The package whose releases are tried.")],
    good: Annotated[str, typer.Option("--good", metavar="VERSION", help="A release that works.")],
    bad: Annotated[str, typer.Option("--bad", metavar="VERSION", help="A release that does not.")] = "latest",
    repeat: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="The minimum runs per release.")] = 2,
    case: options.Case = None,
    cell: options.CellPattern = None,
    stack: options.Stack = None,
    with_packages: options.Packages = None,
    backend: options.Backend = None,
    context: options.Context = None,
    jobs: options.Jobs = "auto",
    exact: options.Exact = False,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
) -> None:
    """Find the first release of a package that changes a cell's verdict or first cause."""
    parallelism = parse_jobs(jobs)
    bounds = parse_version("--good", good), parse_version("--bad", bad)
    target_cell = options.load_cell(find_scenario(scenario), parse_overrides(stack, with_packages), case, cell)
    with open_session(target_cell, backend, results, Terminal(as_json, is_brief=True), exact) as session:
        parallelism = parallelism or session.capacity.get_parallelism()
        raise typer.Exit(run_bisection(session, target_cell, package, bounds, repeat, parallelism))


def parse_version(option: str, text: str) -> Version | None:
    """Parse `text`, the value of `option`. Return None for the newest release."""
    try:
        return None if text.lower() in ("latest", "newest") else Version(text)
    except InvalidVersion:
        raise InputError(f"{option}: {text!r} is not a version such as 2.0.3, or `latest`") from None


def _list_releases(package: str, bounds: Bounds, lock: stacks.Lock) -> list[str]:
    if canonicalize_name(package) not in lock.versions:
        raise InputError(f"--package: in this stack, {format_unknown('package', package, lock.versions)}")
    good, bad = (releases.find_newest(package, f"=={bound}" if bound else "", lock) for bound in bounds)
    if not (good and bad):
        pythons = ", ".join(sorted((lock.python, *lock.other_pythons), key=Version))
        raise InputError(f"there is no {package} {bounds[bool(good)] or ''} for the stack's Python ({pythons})")
    if good == bad:
        raise InputError(f"--good and --bad are both {good}")
    versions = releases.list_range(package, min(good, bad), max(good, bad), lock)
    return [str(release) for release in (versions if good < bad else versions[::-1])]


def _warn_of_python_limit(session: Session, package: str, lock: stacks.Lock) -> None:
    """Print a warning if the newest release of `package` needs a Python that `lock` excludes."""
    if NEWEST_PYTHON not in (pythons := (lock.python, *lock.other_pythons)):
        newest = releases.find_newest_on(NEWEST_PYTHON, package, "", lock)
        supported = releases.find_newest(package, "", lock)
        if newest and not (supported and newest <= supported):
            python = max(pythons, key=Version)
            session.echo(f"{package} {newest} needs a newer Python, and the stack asks for {python}", "yellow")


def _pin_release(cell: Cell, package: str, release: str) -> Cell:
    reference = cell.reference and _pin_release(cell.reference, package, release)
    spec = cell.spec.model_copy(update={"packages": {**cell.spec.packages, package: release}})
    return replace(cell, spec=spec, axes={**cell.axes, f"packages.{package}": release}, reference=reference)


def _prepare_cell(session: Session, cell: Cell) -> Setup:
    try:
        setup = session.prepare_cell(cell)
        # Install now, so that a release that fails to build is not reported as a run's error.
        stacks.export_packages(setup.lock, session.log)
    except (stacks.ResolutionError, uv.UvError) as error:
        # `prepare_cell` wraps a ResolutionError in one that also names the cell.
        cause = error.__cause__ if isinstance(error.__cause__, stacks.ResolutionError) else error
        raise InstallationError(" ".join(str(cause).split())[:300]) from None
    return setup


def _trim_uninstallable(session: Session, cell: Cell, package: str, versions: list[str]) -> list[str]:
    """Drop the newest of `versions`, which is sorted oldest first, until one installs with the stack."""
    for end in range(len(versions), 2, -1):
        try:
            _prepare_cell(session, _pin_release(cell, package, versions[end - 1]))
            return versions[:end]
        except InstallationError as error:
            session.echo(f"{package} {versions[end - 1]}: skipped: {error}", "yellow")
    return versions[:2]


def run_bisection(session: Session, cell: Cell, package: str, bounds: Bounds, repeat: int, parallelism: int) -> int:
    base_lock = session.prepare_cell(cell).lock
    if None in bounds:
        _warn_of_python_limit(session, package, base_lock)
    versions = _list_releases(package, bounds, base_lock)
    session.echo(f"bisecting {cell.id} over {len(versions)} releases of {package}: {' '.join(versions)}")
    if bounds[1] is None:
        versions = _trim_uninstallable(session, cell, package, versions)
    elif bounds[0] is None:
        versions = _trim_uninstallable(session, cell, package, versions[::-1])[::-1]
    upgrades: dict[str, list[str]] = {}
    records: dict[tuple[str, State], str] = {}

    def run_release(release: str, run_count: int) -> list[State]:
        setup = _prepare_cell(session, _pin_release(cell, package, release))
        if setup.lock.text == base_lock.text and base_lock.versions[canonicalize_name(package)] != release:
            raise InputError(f"--with pins {package} to one version, so its releases cannot be bisected")
        upgrades[release] = [f"Python {setup.lock.python}"] if setup.lock.python != base_lock.python else []
        for name, version in setup.lock.versions.items():
            if name != canonicalize_name(package) and base_lock.versions.get(name) != version:
                upgrades[release].append(f"{name} {version}")
        results = session.run_all([setup] * run_count, parallelism)
        states = [State.from_judgement(result, cell.spec.expect) for result in results]
        records.update({(release, state): str(result.dir) for state, result in zip(states, results, strict=True)})
        return states

    def show_step(step: Step, note: str) -> None:
        suffix = f"; it also installed {', '.join(upgrades[step.release])}" if upgrades.get(step.release) else ""
        session.echo(f"{package} {step.release}{f' ({note})' if note else ''}: {step}{suffix}")

    try:
        good, skipped_steps, bad = Bisection(versions, run_release, show_step, repeat).find_boundary()
    except InconclusiveError as error:
        session.echo(f"nothing to bisect: {error}", "bold yellow")
        return EXIT_UNEXPECTED if error.has_verdicts else EXIT_NO_ANSWER
    suspects = [step.release for step in (*skipped_steps, bad)]
    culprit = f"one of {', '.join(suspects)}, as some were skipped" if skipped_steps else bad.release
    state = next(state for state in bad.states if state != good.states[0])
    session.echo(f"\nthe first bad release of {package} is {culprit}", "bold")
    session.echo(f"  {good.release}: {good}\n  {bad.release}: {bad}\n  record: {records[bad.release, state]}")
    return EXIT_EXPECTED
