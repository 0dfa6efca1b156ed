"""Serializes messages as JSON lines, and deserializes them."""

from __future__ import annotations

import dataclasses
import functools
import json
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

if TYPE_CHECKING:
    from typing import dataclass_transform
else:  # Python 3.8 lacks it, and only type checkers use it
    dataclass_transform = lambda **kwargs: lambda cls: cls  # noqa: E731

_CLASSES: dict[str, type[Message]] = {}
E = TypeVar("E", bound="Event")


@dataclass_transform(field_specifiers=(dataclasses.field,))
class Message:
    """Each subclass becomes a dataclass and declares its kind: `class Round(Report, kind="round")`.

    Any JSON object with a `kind` key is decoded as a message, so no field may be a mapping with user-defined keys.
    """

    kind: ClassVar[str]
    is_stored: ClassVar[bool]
    """For an event, whether it is written to the record's events.jsonl."""
    is_blocking: ClassVar[bool]
    """For a report, whether the probe blocks the job until the agent acknowledges it."""

    def __init_subclass__(cls, kind: str = "", is_stored: bool = True, is_blocking: bool = False) -> None:
        dataclasses.dataclass(cls)
        cls.is_stored, cls.is_blocking = is_stored, is_blocking
        if kind:
            cls.kind = kind
            if _CLASSES.setdefault(kind, cls) is not cls:
                raise TypeError(f"duplicate message kind {kind!r}")


class Event(Message):
    """An event in a run. The component that forwards it sets `t` and `node`."""

    t: float = dataclasses.field(default=0.0, init=False)
    """The monotonic clock time, which the record converts to seconds since the start of the run."""
    node: str = dataclasses.field(default="", init=False)
    """Empty for events of the harness itself."""

    def set_time(self: E, t: float) -> E:
        self.t = t
        return self

    def set_node(self: E, node: str) -> E:
        self.node = node
        return self


def encode_message(message: Message) -> str:
    return _ENCODER.encode(message) + "\n"


def decode_message(line: str) -> Any:
    """Parse `line`. Raise ValueError unless it is a complete message with the fields of its class."""
    message = _DECODER.decode(line)
    if not isinstance(message, Message):
        raise ValueError(f"expected a JSON object with a `kind`, got {type(message).__name__}")
    return message


def _from_object(fields: dict[str, Any]) -> object:
    if "kind" not in fields:
        return fields
    kind = str(fields.pop("kind"))
    if kind not in _CLASSES:
        raise ValueError(f"unknown message kind {kind!r}")
    required_names, allowed_names = _get_field_names(kind)
    if not required_names <= fields.keys() <= allowed_names:
        invalid_names = (required_names - fields.keys()) | (fields.keys() - allowed_names)
        raise ValueError(f"{kind}: these fields are missing or unknown: {', '.join(sorted(invalid_names))}")
    # Not every field is a parameter of __init__. Absent fields fall back to the class's defaults.
    message = object.__new__(_CLASSES[kind])
    message.__dict__ = fields
    return message


@functools.lru_cache(maxsize=None)
def _get_field_names(kind: str) -> tuple[set[str], set[str]]:
    """Return the names of the required fields of `kind`, and of all its fields."""
    fields = dataclasses.fields(_CLASSES[kind])  # type: ignore[arg-type]
    return {field.name for field in fields if field.default is dataclasses.MISSING}, {field.name for field in fields}


_ENCODER = json.JSONEncoder(default=lambda message: {"kind": message.kind, **vars(message)})
_DECODER = json.JSONDecoder(object_hook=_from_object)
