"""Resolves a stack and its overlays (`packages` and `--with`) to exact versions."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from windthrow.common import cache
from windthrow.common.source_files import decode_text
from windthrow.common.values import resolve_path
from windthrow.stacks import installed, local, lock_cache, lock_files, pythons
from windthrow.stacks.lock import PRIVATE_MARKER, Lock
from windthrow.stacks.lock_files.base import Dependencies
from windthrow.stacks.project import Project, read_declared_indexes
from windthrow.stacks.pythons import PythonChoice
from windthrow.stacks.solver import Solution, Solver, SolveRequest
from windthrow.stacks.sources import LIBRARIES, Sources, parse_name
from windthrow.stacks.spec import NEWEST_PYTHON, StackSpec, get_shipped_directory

type _Resolution = tuple[PythonChoice, Solution]


def resolve_stack(
    stack: str | StackSpec,
    directory: Path,
    overlays: Sequence[str],
    architecture: str,
    log: Callable[[str], None],
    refresh: bool = False,
    wheels_only: bool = False,
) -> Lock:
    """Resolve `stack`. `overlays` are requirements, or absolute paths of wheels and checkouts; later ones win.

    `refresh` upgrades everything that the stack does not pin to its newest release.
    """
    spec = stack if isinstance(stack, StackSpec) else _load_shipped_spec(stack)
    solver = Solver(architecture, spec.as_of, refresh, wheels_only)
    if isinstance(stack, str):
        choice, solution = _resolve_shipped(stack, spec, solver, log)
    elif wheels_only:
        choice, solution = _resolve_kit(spec, directory, solver, log)
    else:
        choice, solution = _resolve_custom(spec, directory, solver, log)
    if overlays:
        paths = {text: Path(text) for text in overlays if Path(text).is_absolute()}
        python, bounds = solution.python, [text for text in spec.packages if not installed.is_installed(text)]
        overrides = [local.make_requirement(paths[text], python, log) if text in paths else text for text in overlays]
        options = [option for text in overlays if text in paths for option in read_declared_indexes(paths[text])]
        solution = replace(solution, sources=solution.sources.add_overlay_indexes(map(parse_name, overrides), options))
        solution = _apply_overlays(solution, bounds, overrides, solver, replace(choice, preferred=python))
    for note in solution.notes:
        _log_once(log, note)
    # A shipped stack's packages are public, whichever mirror this machine took them from.
    public_names = {*map(parse_name, read_shipped_pins(stack)), *LIBRARIES} if isinstance(stack, str) else set()
    private_urls = {name: origin for name, origin in solution.private.items() if name not in public_names}
    marked_pins = (pin + PRIVATE_MARKER if parse_name(pin) in private_urls else pin for pin in solution.pins)
    lines = (re.sub(r"^([\w.-]+)\[[^]]*]", r"\1", pin) for pin in marked_pins)
    other_pythons = () if choice.is_pinned else tuple(replace(choice, preferred=solution.python).alternatives)
    text, origins = "".join(f"{line}\n" for line in lines), cache.make_key(private_urls) if private_urls else ""
    return Lock(solution.python, architecture, text, wheels_only, solution.sources, origins, other_pythons)


@lru_cache(maxsize=256)
def _log_once(log: Callable[[str], None], note: str) -> None:
    """Log `note` once, although many cells share a stack."""
    log(note)


def _solve_cached(solver: Solver, inputs: object, solve: Callable[[], Solution]) -> Solution:
    key = (solver.architecture, solver.as_of, solver.wheels_only, NEWEST_PYTHON, inputs)
    return lock_cache.load_or_compute(Solution, key, solve, is_valid=lambda _: not solver.refresh)


def _load_shipped_spec(name: str) -> StackSpec:
    return StackSpec.model_validate(local.read_toml(get_shipped_directory() / f"{name}.toml"))


def read_shipped_pins(name: str) -> list[str]:
    return (get_shipped_directory() / f"{name}.lock").read_text("utf-8").splitlines()


def _resolve_shipped(name: str, spec: StackSpec, solver: Solver, log: Callable[[str], None]) -> _Resolution:
    """Resolve a shipped stack. The user did not choose its Python, so an overlay may change that."""
    python, pins = spec.python or pythons.DEFAULT, read_shipped_pins(name)

    def solve() -> Solution:
        log("resolving the stack")
        request = SolveRequest(spec.packages, () if solver.refresh else pins)
        initial = solver.solve(python, request)
        is_upgrade = solver.refresh and name.endswith("-latest")
        return pythons.solve_newest(solver, request, initial) if is_upgrade else initial

    solution = _solve_cached(solver, (name, python, spec.packages, pins), solve)
    return PythonChoice(python, False, SpecifierSet()), solution


def _resolve_kit(spec: StackSpec, directory: Path, solver: Solver, log: Callable[[str], None]) -> _Resolution:
    """Resolve a kit's stack. `kit.safety` has checked that its file has one pin or wheel per line.

    uv does not run in the kit's directory, where untrusted settings could name an index. Nor does it add the wheels'
    dependencies, which would fetch the private packages that the kit lacks from the public index.
    """
    python, file = spec.python or pythons.DEFAULT, resolve_path(directory, str(spec.requirements)).resolve()
    pins = [_replace_local_path(line, file.parent, python, log) for line in file.read_text("utf-8-sig").split()]

    def solve() -> Solution:
        log("resolving the stack")
        return solver.solve(python, SolveRequest(pins, is_complete=True))

    return PythonChoice(python, True, SpecifierSet()), _solve_cached(solver, (python, pins), solve)


def _resolve_custom(spec: StackSpec, directory: Path, solver: Solver, log: Callable[[str], None]) -> _Resolution:
    file = resolve_path(directory, spec.requirements).resolve() if spec.requirements else None
    project_dir = resolve_path(directory, spec.project).resolve() if spec.project else None
    lock = lock_files.find_lock(project_dir) if project_dir else None
    locks = {
        path: lock_files.read_dependencies(path, project_dir if path == lock else None, solver.architecture)
        for path in (file, lock)
        if path
    }
    locked_pythons = (re.search(r"3\.\d+", dependencies.python or "") for dependencies in locks.values())
    python = spec.python or next((match[0] for match in locked_pythons if match), None)
    specifier = SpecifierSet(",".join(dependencies.requires_python for dependencies in locks.values()))
    project = Project(project_dir, lock, python, specifier, log) if project_dir else None
    default_choice = PythonChoice(python or pythons.choose_default(specifier), bool(python), specifier)
    choice = project.pythons if project else default_choice
    files = [path for dependencies in locks.values() for path in dependencies.files]
    included_files = [path for file in files for path in lock_cache.list_included_files(file)]
    uv_cwd = next((path.parent for path in locks), project_dir or (directory.resolve() if spec.options else None))
    packages = dict(map(installed.repack_requirement, spec.packages))
    indexes = {name: index for dependencies in locks.values() for name, index in dependencies.indexes.items()}
    indexes |= {parse_name(pin): index for pin, index in packages.items() if index}

    def solve() -> Solution:
        log("resolving the stack")
        request = project.build_request(locks[lock] if lock else Dependencies()) if project else SolveRequest([])
        lines = [line for item in locks.values() for line in item.requirements] + list(request.requirements)
        sources = Sources(folder=uv_cwd, indexes=indexes).add_options(lines, uv_cwd or directory)
        sources = sources.add_options(spec.options, directory)
        for path in filter(Path.is_file, included_files):
            sources = sources.add_options(decode_text(path.read_bytes()).splitlines(), path.parent)
        names = set(map(parse_name, spec.packages))
        request = replace(
            request,
            requirements=[*lines, *(line for line in spec.options if not line.startswith(("-f", "--find"))), *packages],
            preferences=[pin for dependencies in locks.values() for pin in dependencies.preferences],
            constraints=[pin for item in locks.values() for pin in item.constraints if parse_name(pin) not in names],
            files=[*request.files, *files],
            included_files=included_files,
            sources=solver.add_settings(sources),
        )
        initial = pythons.solve_nearest(solver, request, choice)
        exact_names = _list_pinned(packages)
        # The libraries under test get their newest releases even if they are only indirect dependencies.
        noted_names = (LIBRARIES | names) - exact_names
        targets = (noted_names | set(initial.named)) - exact_names
        return pythons.upgrade_python(solver, request, choice, initial, targets, noted_names)

    for dependencies in locks.values():
        for note in dependencies.notes:
            _log_once(log, note)
    settings = [project_dir / name for name in ("pyproject.toml", "uv.toml", "pdm.toml")] if project_dir else []
    content_hash = lock_cache.hash_files([*included_files, *settings])
    inputs = (choice.preferred, choice.is_pinned, packages, spec.options, uv_cwd, [*locks.values()], content_hash)
    solution = _solve_cached(solver, (inputs, project and project.dependency_key), solve)
    pins = [_replace_local_path(pin, uv_cwd or directory, solution.python, log) for pin in solution.pins]
    if project and (wheel := project.get_wheel(solution.python)):
        pins = sorted([*(pin for pin in pins if parse_name(pin) != parse_name(wheel)), wheel], key=parse_name)
    return choice, replace(solution, pins=pins)


def _replace_local_path(pin: str, directory: Path, python: str, log: Callable[[str], None]) -> str:
    """Replace a path in `pin` with a cached wheel: a node cannot see the path, or edits to it."""
    location = pin.removeprefix("-e ").rpartition(" @ ")[2]
    if "==" in location or ("://" in location and not location.startswith("file:")):
        return pin
    path = directory / (url2pathname(urlparse(location).path) if location.startswith("file:") else location)
    return pin if path.is_relative_to(cache.get_root()) else local.make_requirement(path, python, log)


def _apply_overlays(
    base: Solution, bounds: Sequence[str], overrides: Sequence[str], solver: Solver, choice: PythonChoice
) -> Solution:
    """Resolve again with `overrides`, each replacing the package of its name.

    The stack's `bounds` still apply to the other packages, whose versions change only if necessary.
    """
    requirements: dict[str, Requirement] = {}
    base_names = [pin.partition("==")[0] if " @ " not in pin else pin for pin in base.pins]
    for text in (*base_names, *bounds, *overrides):
        requirement = Requirement(text)
        if previous := requirements.get(parse_name(text)):
            requirement.extras |= previous.extras
        requirements[parse_name(text)] = requirement
    overlays = {parse_name(text): text for text in overrides}
    kept_pins = [pin for pin in base.pins if parse_name(pin) not in overlays]
    # uv decides in this order. An overlay that came last would get very old dependencies to keep another pin.
    ordered_names = sorted(requirements, key=lambda name: name not in overlays)
    request = SolveRequest([str(requirements[name]) for name in ordered_names], kept_pins, sources=base.sources)

    def solve() -> Solution:
        exact_names = _list_pinned(overlays.values())
        wheels = set() if solver.wheels_only else solver.list_wheel_packages(base)
        source_only = base.versions.keys() - wheels
        changes = () if solver.wheels_only else exact_names - source_only
        initial = pythons.solve_nearest(solver, request, choice, changes, wheels)
        unpinned_names = overlays.keys() - exact_names
        solution = pythons.upgrade_python(solver, request, choice, initial, unpinned_names, unpinned_names)
        return replace(solution, sources=base.sources)

    python_inputs = (base.python, choice.is_pinned, str(choice.specifier))
    inputs = (*python_inputs, request.requirements, kept_pins, asdict(base.sources))
    solution = _solve_cached(solver, (inputs, sorted(overlays)), solve)
    base_notes = [note for note in base.notes if solution.python == base.python and note.split()[0] not in overlays]
    return replace(solution, notes=[*base_notes, *solution.notes])


def _list_pinned(requirements: Iterable[str]) -> set[str]:
    clauses = [(parse_name(text), clause) for text in requirements for clause in Requirement(text).specifier]
    return {name for name, clause in clauses if clause.operator in ("==", "===") and "*" not in clause.version}
