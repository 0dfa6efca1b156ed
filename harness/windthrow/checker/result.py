"""A run's result, as the Python API returns it and as `--json` prints it."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field

from windthrow.checker.judge import judge_record
from windthrow.checker.judgement import Judgement
from windthrow.record.reader import Record


class Result(Judgement):
    """A judgement, with the metadata that identifies its run."""

    scenario: str
    case: str
    axes: dict[str, str]
    cell: str
    stack: str
    backend: str
    seconds: float | None = None
    """None for an interrupted run."""
    shortcuts: list[str] = Field(default_factory=list)
    """The enabled shortcuts. `--exact` disables them."""
    dir: Path
    """The record's directory."""

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls.from_judgement(judge_record(record), record.metadata, record.directory)

    @classmethod
    def from_judgement(cls, judgement: Judgement, metadata: dict[str, Any], directory: Path) -> Self:
        """Combine `judgement` with `metadata`, the content of the record's run.json."""
        fields = {key: metadata[key] for key in cls.model_fields.keys() & metadata.keys()}
        return cls.model_validate({**fields, **dict(judgement), "dir": directory.absolute()})

    def __repr__(self) -> str:
        """Return one line, for a notebook's cell or pytest's report of a failed assertion."""
        return f"<{self.cell}: {self.verdict}: {self.reason} ({self.dir})>"

    __str__ = __repr__
