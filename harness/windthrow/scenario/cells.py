"""Expands a scenario file to its cells."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from windthrow.common.errors import InputError
from windthrow.common.values import format_unknown, resolve_path, to_text
from windthrow.common.yaml_loader import Map, SourceLocation, format_error, load_file
from windthrow.job.assembly import Job, assemble_job
from windthrow.kuberay.job import assemble_rayjob
from windthrow.scenario import validation_errors
from windthrow.scenario.layers import assign_path, is_set_by, merge_layer, split_key
from windthrow.scenario.spec import Spec, Variations, to_requirement

MAX_CELLS = 1000
DEFAULT_CASE = "default"
Axes = dict[str, dict[str, tuple[Any, SourceLocation]]]
"""For each axis, by label: a value and its source location."""


@dataclass(frozen=True)
class Overrides:
    """The command-line options that apply to every cell."""

    stack: str | None = None
    packages: Mapping[str, str] = field(default_factory=dict)
    overlays: tuple[str, ...] = ()
    """Requirements, and absolute paths of wheels and checkouts."""
    axes: Map = field(default_factory=Map)
    """Extra axes, merged over the scenario's own."""
    lock_record: Path | None = None

    def to_layer(self) -> Map:
        return Map({key: value for key, value in (("stack", self.stack), ("packages", Map(self.packages))) if value})


@dataclass(frozen=True)
class Cell:
    path: Path
    case: str
    axes: Mapping[str, str]
    spec: Spec
    directory: Path
    """The base directory of its relative paths."""
    extra_overlays: tuple[str, ...] = ()
    reference: Cell | None = None
    lock_record: Path | None = None
    """The record whose Python and packages replace the stack's."""

    @property
    def scenario(self) -> str:
        return self.path.stem

    @property
    def name(self) -> str:
        """The cell's name, unique within its scenario."""
        values = ",".join(f"{key}={label}" for key, label in self.axes.items())
        return f"{self.case}[{values}]" if values else self.case

    @property
    def id(self) -> str:
        return f"{self.scenario}/{self.name}"

    @property
    def overlays(self) -> list[str]:
        return [*itertools.starmap(to_requirement, self.spec.packages.items()), *self.extra_overlays]

    def assemble_job(self) -> Job:
        assemble_function = assemble_rayjob if self.spec.cluster.operator else assemble_job
        return assemble_function(self.spec.workload, self.spec.cluster, self.directory)


def load_cells(file: Path, overrides: Overrides | None = None, check_host: bool = False) -> list[Cell]:
    """Return the validated cells of `file`. `check_host` also checks the environment variables that they need."""
    overrides = overrides or Overrides()
    root = load_file(file)
    context: dict[str, Any] = {"folder": file.absolute().parent, "to_run": check_host}
    variations = Map({key: root[key] for key in Variations.model_fields if root.get(key) is not None}, root.locations)
    if overrides.axes:
        variations = merge_layer(variations, Map({"axes": overrides.axes}), ())
    if base_path := _validate_model(Variations, variations, context).folder:
        context["folder"] = resolve_path(file.parent, base_path).resolve()
    base_config = Map({key: root[key] for key in root if key not in Variations.model_fields}, root.locations)
    base = merge_layer(Map(), base_config)
    if not base and not variations.get("cases"):
        raise InputError(f"{file}:1:1: `workload` is missing")
    cases: Map = variations.get("cases") or Map({DEFAULT_CASE: None})
    axes = _parse_axes(variations.get("axes", Map()))
    exclusions = _parse_exclusions(variations, cases, axes)

    options = overrides.to_layer()
    axes_by_case = {
        name: {key: axis for key, axis in axes.items() if not (is_set_by(case or {}, key) or is_set_by(options, key))}
        for name, case in cases.items()
    }
    cell_count = sum(math.prod(map(len, case_axes.values())) for case_axes in axes_by_case.values())
    if cell_count > MAX_CELLS:
        message = f"this makes {cell_count:,} cells; a scenario may have at most {MAX_CELLS:,}"
        raise InputError(format_error(root, ["axes" if "axes" in root else "cases"], message))

    cells = []
    for name, case in cases.items():
        for labels, config in _expand_axes(base, axes_by_case[name]):
            if not any(rule.items() <= {"case": name, **labels}.items() for rule in exclusions):
                case_config = merge_layer(merge_layer(config, case or Map()), options)
                spec = _validate_model(Spec, case_config, context)
                if spec.reference and spec.reference not in cases:
                    message = format_unknown("case", spec.reference, cases)
                    raise InputError(format_error(case_config, ["reference"], message))
                cells.append(Cell(file.absolute(), name, labels, spec, context["folder"], overrides.overlays))
    if not cells:
        raise InputError(format_error(root, ["exclude"], "every cell is excluded"))
    return [replace(_attach_reference(cell, cells), lock_record=overrides.lock_record) for cell in cells]


def select_first_per_case(cells: Sequence[Cell]) -> list[Cell]:
    return [next(group) for _, group in itertools.groupby(cells, lambda cell: cell.case)]


def select_cases(cells: Sequence[Cell], cases: Sequence[str]) -> list[Cell]:
    """Return the cells of `cases`, or all `cells` if `cases` is empty."""
    names = [cell.case for cell in cells]
    for name in cases:
        if name not in names:
            raise InputError(f"{cells[0].path}: {format_unknown('case', name, names)}")
    return [cell for cell in cells if cell.case in (cases or names)]


def _validate_model[M: BaseModel](model: type[M], data: Map, context: dict[str, Any]) -> M:
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        raise validation_errors.to_input_error(error, model, data) from None


def _format_label(value: Any, index: int) -> str:
    return f"#{index + 1}" if isinstance(value, list | dict) else "null" if value is None else str(to_text(value))


def _parse_axes(config: Map) -> Axes:
    axes: Axes = {}
    for key, values in config.items():
        steps = list(values) if isinstance(values, dict) else range(len(values))
        labels = [step if isinstance(step, str) else _format_label(values[step], step) for step in steps]
        if len(set(labels)) < len(labels):
            raise InputError(f"{config.locations[key]}: axes.{key}: a value is given twice")
        axes[key] = {label: (values[step], values.locations[step]) for label, step in zip(labels, steps, strict=True)}
    return axes


def _parse_exclusions(variations: Map, cases: Map, axes: Axes) -> list[dict[str, str]]:
    choices: dict[str, Any] = {"case": cases, **axes}
    rules = [{key: _format_label(value, 0) for key, value in rule.items()} for rule in variations.get("exclude", [])]
    for index, rule in enumerate(rules):
        for key, label in rule.items():
            path: list[str | int] = ["exclude", index, key]
            if key not in choices:
                raise InputError(format_error(variations, path, format_unknown("axis", key, choices)))
            if label not in choices[key]:
                raise InputError(format_error(variations, path, format_unknown("value", label, choices[key])))
    return rules


def _expand_axes(base: Map, axes: Axes) -> Iterator[tuple[dict[str, str], Map]]:
    for combination in itertools.product(*axes.values()):
        labels, config = dict(zip(axes, combination, strict=True)), base
        for key, label in labels.items():
            config = assign_path(config, split_key(key), *axes[key][label])
        yield labels, config


def _attach_reference(cell: Cell, cells: Sequence[Cell]) -> Cell:
    if cell.spec.faults or cell.spec.reference in (None, cell.case):
        return cell
    for candidate in cells:
        shared_axes = cell.axes.keys() & candidate.axes.keys()
        if candidate.case == cell.spec.reference and all(cell.axes[key] == candidate.axes[key] for key in shared_axes):
            return replace(cell, reference=candidate)
    raise InputError(f"{cell.path}: {cell.name} has the reference {cell.spec.reference!r}, which `exclude` removes")
