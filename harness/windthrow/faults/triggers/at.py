"""A fault's `at`: one trigger's key, and the keys that restrict its scope."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, create_model, model_validator

from windthrow.cluster.globs import StoredGlob
from windthrow.common.values import FieldError, Model, Ordinal
from windthrow.faults.triggers import TRIGGERS
from windthrow.faults.triggers.base import Trigger

_TRIGGER_BY_KEY = {next(iter(trigger.model_fields)): trigger for trigger in TRIGGERS}
_FIELDS: dict[str, Any] = {
    key: (field.rebuild_annotation() | None, Field(None, description=field.description))
    for trigger in TRIGGERS
    for key, field in trigger.model_fields.items()
}
_KEYS = " and ".join(", ".join(f"`{key}`" for key in _TRIGGER_BY_KEY).rsplit(", ", 1))


class Written(Model):
    """Waits until a file matches, and no match is open for writing."""

    file: StoredGlob
    """A glob, as in `corrupt`."""

    def __str__(self) -> str:
        return f"{self.file} is written"


Once = Annotated[
    Annotated[Literal["checkpointed"], Tag("a name")] | Annotated[Written, Tag("a map")],
    Discriminator(lambda value: "a map" if isinstance(value, dict | Written) else "a name"),
]
"""The condition that `faults/waiting.py` waits for before the fault is injected."""


class TriggerScope(Model):
    training: Ordinal | None = None
    """Only in the job's Nth distributed training, from 1."""
    attempt: Ordinal | None = None
    """Only in a training's Nth attempt, from 1. `attempt: 2` is the first restart."""
    hold: bool = True
    """`false` does not block the ranks while the fault is injected, which preserves the race."""


class _At(TriggerScope):
    once: Once | None = None
    """First [waits](faults.md#waiting-for-a-checkpoint) for the ranks' last checkpoint, or for `{file: GLOB}`."""

    @model_validator(mode="after")
    def _check_trigger(self) -> Self:
        if len(self._trigger_keys) != 1:
            raise FieldError(f"give exactly one of {_KEYS}", *self._trigger_keys[1:2])
        for trigger_key, trigger in _TRIGGER_BY_KEY.items():
            for key in trigger.model_fields:
                if getattr(self, key) is not None and trigger_key not in self._trigger_keys:
                    raise FieldError(f"`{key}` goes with `{trigger_key}`", key)
        self.trigger.check_keys()
        return self

    @property
    def _trigger_keys(self) -> list[str]:
        return [key for key in _TRIGGER_BY_KEY if getattr(self, key) is not None]

    @property
    def trigger(self) -> Trigger:
        trigger_class = _TRIGGER_BY_KEY[self._trigger_keys[0]]
        return trigger_class.model_construct(**{key: getattr(self, key) for key in trigger_class.model_fields})

    def __str__(self) -> str:
        scopes = (("attempt", self.attempt), ("training", self.training))
        text = str(self.trigger) + "".join(f" of {name} {number}" for name, number in scopes if number)
        return f"{text}, once {self.once}" if self.once else text


if TYPE_CHECKING:
    At = _At
else:
    At = create_model("At", __base__=_At, __doc__=f"When a fault fires: one of {_KEYS}.", **_FIELDS)
