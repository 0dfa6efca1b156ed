"""Chooses a stack's Python: the preferred version if it resolves, and another if a release requires it."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from windthrow.common.programs import uv
from windthrow.stacks.solver import ResolutionError, Solution, Solver, SolveRequest
from windthrow.stacks.spec import NEWEST_PYTHON, PYTHONS

DEFAULT = "3.11"
type _Names = Collection[str]


def _list_newer(python: str) -> list[str]:
    return [version for version in PYTHONS if Version(version) > Version(python)]


def _list_nearest(python: str) -> list[str]:
    """Return the other Python versions: the newer ones ascending, then the older ones descending."""
    return [*_list_newer(python), *(item for item in reversed(PYTHONS) if Version(item).minor < Version(python).minor)]


@dataclass(frozen=True)
class PythonChoice:
    """The Python versions that a stack may run on."""

    preferred: str
    is_pinned: bool
    """True if the user requested `preferred`. The alternatives are then tried only for diagnostics."""
    specifier: SpecifierSet
    """A project's `requires-python`."""

    @property
    def alternatives(self) -> list[str]:
        return [version for version in _list_nearest(self.preferred) if _is_allowed(self.specifier, version)]


def choose_default(specifier: SpecifierSet) -> str:
    versions = (DEFAULT, *_list_nearest(DEFAULT))
    return next((version for version in versions if _is_allowed(specifier, version)), DEFAULT)


def _is_allowed(specifier: SpecifierSet, python: str) -> bool:
    return any(specifier.contains(f"{python}.{patch}") for patch in range(30))


def solve_nearest(
    solver: Solver, request: SolveRequest, choice: PythonChoice, changes: _Names = (), wheels: _Names = ()
) -> Solution:
    """Resolve on the preferred Python, or else on the nearest one that works.

    A Python with wheels for `changes` is preferred to building them. Another Python must have wheels for `wheels` too:
    a package that would have to be built for it does not support it.
    """
    preferred = choice.preferred
    try:
        return solver.solve(preferred, request, () if choice.is_pinned else changes)
    except ResolutionError as error:
        if not re.search("Python|wheels", str(error)):
            raise
        attempts = (_try_solve(solver, python, request, {*changes, *wheels}) for python in choice.alternatives)
        solution = next(filter(None, attempts), None)
        if solution and choice.is_pinned:
            hint = f"It resolves on Python {solution.python}, but the stack asks for {preferred}."
            raise ResolutionError(f"{error} {hint}") from None
        if solution:
            note = f"using Python {solution.python}, as these versions do not install on {preferred}"
            return replace(solution, notes=[note])
        if changes and not choice.is_pinned:
            with suppress(ResolutionError):
                return solver.solve(preferred, request)
        message = f"no Python up to {NEWEST_PYTHON} supports these versions. On {preferred}: {error}"
        raise ResolutionError(message) from None


def solve_newest(solver: Solver, request: SolveRequest, initial: Solution) -> Solution:
    """Resolve on the newest Python that all packages support without downgrading a direct requirement."""
    best, wheels = initial, solver.list_wheel_packages(initial) if _list_newer(initial.python) else ()
    for python in _list_newer(initial.python):
        if (solution := _try_solve(solver, python, request, wheels)) and not _list_older(solution, best, initial.named):
            best = solution
    notes = [f"using Python {best.python}, the newest that the stack supports"] if best != initial else []
    return replace(best, notes=notes)


def upgrade_python(
    solver: Solver, request: SolveRequest, choice: PythonChoice, initial: Solution, targets: _Names, noted_names: _Names
) -> Solution:
    """Move to the nearest Python with the newest releases of `targets`, or add a note with the reason not to.

    If the rest of the stack allows no newer Python, only `noted_names` get a note: the others may be pinned.
    """
    maxima = _find_blocked_upgrades(solver, initial, targets)
    if not maxima:
        return initial
    best, max_python, wheels = initial, initial.python, solver.list_wheel_packages(initial)
    for python in (version for version in _list_newer(initial.python) if version in choice.alternatives):
        solution = _try_solve(solver, python, request, wheels)
        if not solution or _list_older(solution, best, {*initial.named, *targets} & initial.versions.keys()):
            continue
        max_python = python
        if upgraded_names := _list_older(best, solution, maxima):
            # A lock can pin a version for each Python. Those change even when uv is asked to keep them.
            versions = solver.solve_direct(python, replace(request, preferences=initial.pins))
            if any(versions.get(name, initial.versions[name]) == initial.versions[name] for name in upgraded_names):
                best = solution
        if all(best.versions.get(name) == version for name, version in maxima.items()):
            break
    upgrades = {name: best.versions[name] for name in _list_older(initial, best, maxima)}
    if choice.is_pinned and upgrades:
        reason = f"needs Python {best.python}, and the stack asks for {initial.python}"
        notes = [f"{name} stays at {initial.versions[name]}: {upgrades[name]} {reason}" for name in upgrades]
        return replace(initial, notes=notes)
    releases = ", ".join(f"{name} {version}" for name, version in upgrades.items())
    notes = [f"using Python {best.python}, for {releases}"] if upgrades else list(initial.notes)
    if max_python == best.python:
        reason = "needs a newer Python than the rest of the stack supports"
        for name, version in maxima.items():
            if name in noted_names and best.versions.get(name, version) < version:
                notes.append(f"{name} stays at {best.versions[name]}: {version} {reason}")
    return replace(best, notes=notes)


def _find_blocked_upgrades(solver: Solver, solution: Solution, names: _Names) -> dict[str, Version]:
    """Return the newest release of each of `names` whose newer releases require a newer Python."""
    request = SolveRequest(sorted(solution.versions.keys() & names), sources=solution.sources)
    for python in reversed(_list_newer(solution.python) if request.requirements else []):
        with suppress(ResolutionError):
            new_versions = solver.solve_direct(python, request)
            updates = {name: version for name, version in new_versions.items() if version > solution.versions[name]}
            old_versions = solver.solve_direct(solution.python, request) if updates else {}
            return {name: version for name, version in updates.items() if old_versions[name] == solution.versions[name]}
    return {}


def _try_solve(solver: Solver, python: str, request: SolveRequest, wheels: _Names) -> Solution | None:
    with suppress(ResolutionError, uv.UvError):
        return solver.solve(python, request, () if solver.wheels_only else wheels)
    return None


def _list_older(solution: Solution, reference: Solution, names: _Names) -> list[str]:
    common_names = sorted(solution.versions.keys() & reference.versions.keys() & set(names))
    return [name for name in common_names if solution.versions[name] < reference.versions[name]]
