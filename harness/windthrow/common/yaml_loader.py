"""Loads YAML into dicts and lists that record each entry's source location, within size limits."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML, nodes
from ruamel.yaml.composer import Composer, ComposerError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent

from windthrow.common.errors import InputError
from windthrow.common.values import RawScalar

MAX_BYTES, MAX_DEPTH, MAX_VALUES, MAX_ALIASES = 64_000, 20, 20_000, 100


class SourceLocation(NamedTuple):
    file: Path
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Map(dict[str, Any]):
    def __init__(self, entries: Any = (), locations: dict[Any, SourceLocation] | None = None) -> None:
        super().__init__(entries)
        self.locations = dict(locations or getattr(entries, "locations", {}))


class List(list[Any]):
    def __init__(self, items: Iterable[Any] = (), locations: dict[Any, SourceLocation] | None = None) -> None:
        super().__init__(items)
        self.locations = dict(locations or getattr(items, "locations", {}))


def load_file(file: Path, example: str = "workload:") -> Map:
    (root,) = _load_documents(file, lambda yaml, data: [yaml.compose(data)], example)
    return root


def load_all(file: Path) -> list[Map]:
    """Return the non-empty documents of `file`."""
    return _load_documents(file, lambda yaml, data: [root for root in yaml.compose_all(data) if root.value], "kind:")


def format_error(document: Any, path: Sequence[str | int], cause: str) -> str:
    """Prefix `cause` with the location of the deepest part of `path` in `document`, skipping non-key steps."""
    location: SourceLocation | None = None
    keys = []
    for step in path:
        if step in getattr(document, "locations", ()):
            location, document = document.locations[step], document[step]
            keys.append(str(step)[:80])
    start = location or next(iter(document.locations.values()), None)
    return ": ".join(str(part) for part in (start, ".".join(keys), cause) if part)


def _load_documents(file: Path, compose: Callable[[YAML, bytes], list[nodes.Node]], example: str) -> list[Map]:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{file}: the file is larger than the limit of {MAX_BYTES // 1000} KB")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _LimitedComposer
    try:
        roots = compose(yaml, data)
    except MarkedYAMLError as error:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        hint = "; indent with spaces, not tabs" if "'\\t'" in cause else ""
        raise InputError(f"{_get_location(file, error.problem_mark)}: {cause}{hint}") from None
    except YAMLError as error:
        line = data[: getattr(error, "position", 0)].count(b"\n") + 1
        raise InputError(f"{file}:{line}: this is not text in UTF-8: {str(error).splitlines()[0]}") from None
    if not all(isinstance(root, nodes.MappingNode) for root in roots):
        raise InputError(f"{file}:1:1: expected keys and values, as in `{example}`")
    builder = _Builder(file)
    return [builder.build_value(root, 0) for root in roots]


def _get_location(file: Path, mark: Any) -> SourceLocation:
    return SourceLocation(file, mark.line + 1, mark.column + 1)


class _LimitedComposer(Composer):
    """Stops before a deeply nested file overflows the stack."""

    alias_count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.alias_count += self.parser.check_event(AliasEvent)
        if self.depth > MAX_DEPTH or self.alias_count > MAX_ALIASES:
            limit = f"{MAX_DEPTH} levels of nesting" if self.depth > MAX_DEPTH else f"{MAX_ALIASES} aliases"
            raise ComposerError(None, None, f"this file may have at most {limit}", self.parser.peek_event().start_mark)
        return super().compose_node(parent, index)


class _Builder:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.value_count = 0
        self.constructor = YAML(typ="safe", pure=True).constructor

    def make_error(self, node: nodes.Node, cause: str) -> InputError:
        return InputError(f"{_get_location(self.file, node.start_mark)}: {cause}")

    def build_value(self, node: nodes.Node, depth: int) -> Any:
        self.value_count += 1
        if depth > MAX_DEPTH or self.value_count > MAX_VALUES:
            limit = f"{MAX_DEPTH} levels of nesting" if depth > MAX_DEPTH else f"{MAX_VALUES:,} values"
            raise self.make_error(node, f"this file may have at most {limit}, with its aliases expanded")
        if isinstance(node, nodes.MappingNode):
            return self._build_map(node, depth)
        if isinstance(node, nodes.SequenceNode):
            locations = {index: _get_location(self.file, item.start_mark) for index, item in enumerate(node.value)}
            return List((self.build_value(item, depth + 1) for item in node.value), locations)
        return self._build_scalar(node)

    def _build_map(self, node: nodes.Node, depth: int) -> Map:
        result, defaults = Map(), Map()
        for key, value in node.value:
            if not isinstance(key, nodes.ScalarNode):
                raise self.make_error(key, "a key must be plain text; quote a value that has braces in it")
            child = self.build_value(value, depth + 1)
            if key.value == "<<":
                for source in reversed(child) if isinstance(child, list) else [child]:
                    if not isinstance(source, Map):
                        raise self.make_error(key, "`<<` requires a mapping or a list of mappings")
                    defaults = Map(defaults | source, defaults.locations | source.locations)
            elif key.value in result:
                raise self.make_error(key, f"{key.value!r} is already on line {result.locations[key.value].line}")
            else:
                result[key.value], result.locations[key.value] = child, _get_location(self.file, key.start_mark)
        return Map(defaults | result, defaults.locations | result.locations)

    def _build_scalar(self, node: nodes.Node) -> Any:
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if kind in ("str", "timestamp", "value", "merge"):
            return node.value
        if kind not in ("null", "bool", "int", "float"):
            raise self.make_error(node, f"the tag {node.tag} has no meaning here; quote text that starts with `!`")
        try:
            value = self.constructor.construct_object(node)
        except ValueError, KeyError:
            raise self.make_error(node, f"{node.value[:40]!r} is not a valid {kind}") from None
        # 007, 3.10 and True are not strings in YAML, but as arguments and versions they must keep their source text.
        if kind == "float" or (kind != "null" and str(value).lower() != node.value and abs(value) < 2**53):
            scalar = RawScalar(value)
            scalar.text, scalar.value = node.value, value
            return scalar
        return value
