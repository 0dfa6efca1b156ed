"""The trigger interface. A subclass overrides only the members that apply to it."""

from collections.abc import Set
from typing import ClassVar, NamedTuple

from windthrow.common.values import Model
from windthrow.node.protocol.reports import Gates, Report


class JobExtent(NamedTuple):
    """How far a job progressed."""

    round_count: int | None
    """The maximum over the trainings in which faults can fire, or None if there was none."""
    save_count: int


class Trigger(Model):
    """A subclass's first field is its key under `at`, and any others qualify it. Their docstrings are the reference.

    A trigger either blocks the ranks (`get_gates` and `matches_report`), or becomes due while they run (`is_due`).
    """

    follows_checkpoint: ClassVar[bool] = False
    """All ranks are held when it fires, and may have submitted a checkpoint."""
    is_time_based: ClassVar[bool] = False
    can_fire_outside_training: ClassVar[bool] = False
    """Whether the user may intend it to fire outside a training."""

    @property
    def is_single_process(self) -> bool:
        """Whether a single process reaches it. A fault then needs no other target."""
        return False

    @property
    def skip_count(self) -> int:
        """The number of occurrences to skip."""
        return 0

    @property
    def written_fraction(self) -> float | None:
        """The fraction of the model that is written, for a trigger in the middle of a save."""
        return None

    def __str__(self) -> str:
        raise NotImplementedError

    def check_keys(self) -> None:
        """Raise FieldError for incompatible keys."""

    def get_gates(self) -> Gates:
        """Return where probes must block for this trigger."""
        return Gates([], [])

    def matches_report(self, report: Report) -> bool:
        """Return whether a probe that is blocked with `report` is at this trigger."""
        return False

    def get_texts(self) -> list[str]:
        """Return the texts that the nodes must search their output for."""
        return []

    def is_due(self, elapsed_seconds: float, seen_texts: Set[str]) -> bool:
        """`elapsed_seconds` and `seen_texts` count from the previous fault, or from the job's start."""
        return False

    def get_unfired_reason(self, extent: JobExtent) -> str:
        return "the trigger was never reached"
