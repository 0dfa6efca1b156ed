"""Converts pydantic's errors to messages with a file, a line, a cause and the nearest valid name."""

import re
import typing
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from windthrow.common.errors import InputError
from windthrow.common.values import FieldError, format_unknown, to_text
from windthrow.common.yaml_loader import format_error
from windthrow.scenario.spec import Spec, Variations

KeyPath = Sequence[str | int]
_MAX_ERRORS = 10
_TYPES = {"model": "keys and values", "dict": "keys and values", "list": "a list", "tuple": "a list", "string": "text"}


def to_input_error(error: ValidationError, model: type[BaseModel], document: Any) -> InputError:
    errors = error.errors(include_url=False)
    # A misspelled key is also reported as missing. Keep only the misspelling, which is more informative.
    typo_parents = {item["loc"][:-1] for item in errors if item["type"] == "extra_forbidden"}
    root_errors = [item for item in errors if item["type"] != "missing" or item["loc"][:-1] not in typo_parents]
    messages = [format_error(document, *_describe_error(item, model)) for item in root_errors[:_MAX_ERRORS]]
    return InputError("\n".join(dict.fromkeys(messages)))


def _describe_error(error_info: ErrorDetails, model: type[BaseModel]) -> tuple[KeyPath, str]:
    kind, path, context, value = error_info["type"], error_info["loc"], error_info.get("ctx", {}), error_info["input"]
    if kind == "value_error":
        error = context["error"]
        return (*path, *(error.path if isinstance(error, FieldError) else ())), str(error)
    if kind == "extra_forbidden":
        return path, format_unknown("key", path[-1], _list_valid_keys(model, path[:-1]))
    if kind == "missing":
        return path, f"`{path[-1]}` is missing"
    if kind == "union_tag_invalid":
        return (*path, "kind"), format_unknown("kind of fault", context["tag"], _find_quoted(context["expected_tags"]))
    if kind == "union_tag_not_found":
        typos = [key for key in value if "'kind'?" in format_unknown("key", key, ["kind", "at", "rank", "node"])]
        return ((*path, typos[0]), format_unknown("key", typos[0], ["kind"])) if typos else (path, "`kind` is missing")
    if kind in ("enum", "literal_error"):
        return path, format_unknown("value", to_text(value), _find_quoted(context["expected"]))
    if kind.endswith("_type") and (type_name := _TYPES.get(kind.partition("_")[0])):
        return path, f"expected {type_name}, not {_format_value(value)}"
    message = error_info["msg"].replace("Input should be", "expected").replace(" after validation", "")
    return path, message[0].lower() + message[1:] + ("" if kind.startswith("too_") else f"; got {_format_value(value)}")


def _format_value(value: Any) -> str:
    if value is None or isinstance(value, list | dict):
        return "nothing" if value is None else "a list" if isinstance(value, list) else "keys and values"
    return repr(str(to_text(value))[:80])


def _find_quoted(text: str) -> list[str]:
    return re.findall(r"'([^']*)'", text)


def _iter_models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _iter_models(argument)


def _list_valid_keys(model: type[BaseModel], path: KeyPath) -> list[str]:
    models = [model]
    for step in path:
        if step in models[0].model_fields:
            models = list(_iter_models(models[0].model_fields[step].annotation))
        elif len(models) > 1:
            models = [cls for cls in models if step in typing.get_args(cls.model_fields["kind"].annotation)] or models
    fields = models[0].model_fields | (Variations.model_fields if models[0] is Spec else {})
    return [field.alias or name for name, field in fields.items()]
