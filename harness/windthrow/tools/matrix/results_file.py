"""The results file of one shard of a matrix: the plan on the first line, then a line for each cell that ran.

The plan is written before anything runs, so a cell or a shard that dies shows as a missing line.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel

from windthrow.checker import Judgement
from windthrow.checker.analysis.hangs import LibraryTimeout
from windthrow.checker.judgement import Recovery
from windthrow.common.atomic import replace_file
from windthrow.common.errors import InputError
from windthrow.scenario.spec import Expect, Verdict
from windthrow.tools.matrix import migration
from windthrow.tools.matrix.baseline import Entry
from windthrow.tools.matrix.shards import SINGLE_SHARD, Shard
from windthrow.tools.matrix.state import State, get_symptom

FORMAT = 2
DIRECTORY = "matrix"
SUFFIX = ".sheet.jsonl"


class PlannedCell(BaseModel):
    """A cell as the plan lists it, with its baseline entry and its shard."""

    id: str
    title: str = ""
    source: str = ""
    tags: list[str] = []
    axes: dict[str, str] = {}
    trainer: str = ""
    stack: str = ""
    race: list[Verdict] = []
    """The verdicts that `expect` allows, where it lists several."""
    at_least: int | None = None
    baseline: str = ""
    """The path of its baseline file, which may not exist yet."""
    has_baseline: bool = False
    accepted: Entry | None = None
    shard: int = 1
    command: str = ""
    gone: bool = False
    """The cell is in the baseline, but no longer in the scenarios."""

    @property
    def scenario(self) -> str:
        return self.id.partition("/")[0]

    @property
    def case(self) -> str:
        return self.id.partition("/")[2].partition("[")[0]


class RunSummary(BaseModel):
    """The stored summary of one run. It outlives the record."""

    record: str
    """The name of the record's directory."""
    state: State
    reason: str
    symptom: str = ""
    unmet: list[str] = []
    seconds: float = 0
    recoveries: list[Recovery] = []
    gives_up: LibraryTimeout | None = None

    @property
    def cause(self) -> str:
        return self.state.describe_cause(self.symptom)

    def __str__(self) -> str:
        return f"{self.state.label} ({self.cause})" if self.cause else self.state.label

    @classmethod
    def from_judgement(cls, record: str, judgement: Judgement, seconds: float, expect: Expect | None = None) -> Self:
        state, reason = State.from_judgement(judgement, expect), (judgement.without_faults or judgement).reason
        symptom = get_symptom(judgement.root_finding)
        fields = judgement.model_dump(include={"unmet", "recoveries", "gives_up"})
        return cls(record=record, state=state, reason=reason, symptom=symptom, seconds=seconds, **fields)


class CellResult(BaseModel):
    """A cell's runs in one matrix, reruns included."""

    cell: str
    runs: list[RunSummary] = []
    packages: dict[str, str] = {}
    mishap: Literal["unresolvable", "error", "lost"] | None = None
    """Why there is no run."""
    detail: str = ""


class MatrixPlan(BaseModel):
    format: int = FORMAT
    id: str
    started: AwareDatetime
    backend: str
    folder: str = ""
    """The matrix's working directory. Its baseline paths are relative to it."""
    label: str = ""
    shard: Shard = SINGLE_SHARD
    whole: bool = True
    """Entire directories were run, and no cell was filtered out."""
    crossed: list[str] = []
    """The keys of the axes file."""
    cells: list[PlannedCell]
    """The cells of all shards, longest first."""

    @property
    def shard_cells(self) -> list[PlannedCell]:
        return [cell for cell in self.cells if cell.shard == self.shard.number and not cell.gone]


@dataclass(frozen=True)
class ResultsFile:
    plan: MatrixPlan
    results: dict[str, CellResult]


def get_path(results: Path, name: str) -> Path:
    return results / DIRECTORY / f"{name}{SUFFIX}"


def create_file(file: Path, plan: MatrixPlan, results: list[CellResult]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with replace_file(file) as temp_path:
        temp_path.write_text("".join(map(_to_json_line, [plan, *results])), "utf-8")


def append_result(file: Path, result: CellResult) -> None:
    with file.open("a", encoding="utf-8") as stream:
        stream.write(_to_json_line(result))


def _to_json_line(model: BaseModel) -> str:
    header = {"format": FORMAT} if isinstance(model, MatrixPlan) else {}
    return json.dumps(header | model.model_dump(mode="json", exclude_defaults=True)) + "\n"


def read_results(file: Path) -> ResultsFile:
    """Parse `file`. An incomplete last line is ignored, so its cell counts as lost."""
    lines, line_number = file.read_bytes().removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1
    try:
        header = json.loads(lines[0])
        if header["format"] > FORMAT:
            raise InputError(f"{file}:1: the file has format {header['format']}; a newer windthrow can read it")
        plan, results = MatrixPlan.model_validate(migration.upgrade_document(header)), {}
        for line in lines[1:-1]:
            line_number += 1
            result = CellResult.model_validate(migration.upgrade_document(json.loads(line), header))
            results[result.cell] = result
    except (ValueError, KeyError, TypeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{file}:{line_number}: this line of the results file is corrupt: {cause}") from None
    return ResultsFile(plan, results)
