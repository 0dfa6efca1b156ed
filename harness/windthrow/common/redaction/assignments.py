"""Finds the values that a text assigns to secret names, as in `password = ...`.

Scanners do not replace this. detect-secrets finds one value per line and mistakes code for values, and gitleaks ignores
passwords of low entropy.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from windthrow.common.redaction import names
from windthrow.common.redaction.formats import Span


class Syntax(Enum):
    TEXT = auto()
    """Logs and messages, which may quote code and settings."""
    SETTINGS = auto()
    """A value needs no quotes, and runs to the end of its line."""
    CODE = auto()
    """A value needs quotes."""


_NAME_END = re.compile(rf"(?:{names.NAME_STEMS})[\w?]{{0,20}}(?=[\\'\"\]]{{0,3}}[ \t:=,>])".encode())
_NAME_START = re.compile(r"[\w.-]*")
_QUOTED = r"[rbufRBUF]{0,2}(?P<quote>\\?['\"])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\\\n])){1,4000})(?P=quote)"
_BARE = r"(?P<bare>\{[^}\n]{1,200}\}(?=;|$)|[^\s'\"\\;&]{1,4000})"
_CLOSING = r"(?:\\?['\"])?\]?"
_ASSIGNMENT = re.compile(
    rf"(?m){_CLOSING}(?P<sign>(?:: ?str)?[ \t]*(?::=|=>|==|=|:)[ \t]*)(?:{_QUOTED}|(?![=:]){_BARE})"
)
_OPTION_VALUE = re.compile(rf"(?:['\"],(?:[^\n]{{0,80}}?default=|\s*)|(?P<sign> ))(?!['\"]?-)(?:{_QUOTED}|{_BARE})")
_SECOND_ARGUMENT = re.compile(rf"['\"],\s*(?:default=)?{_QUOTED}")
_KEYED_CALL = re.compile(r"\b(?:get|getenv|set|setdefault|option|config)\(\s*['\"]\Z")
_XML_VALUE = re.compile(r">(?P<quoted>[^<\n]{1,4000})</")
_PLACEHOLDER = re.compile(r"\$\{.*|\$\(.*|\$[A-Z_]+|\{\{.*|\{\w*\}|%s|%\(\w+\)s|<[\w |/-]+>|\[\w+\]?")
_EXPRESSION = re.compile(r"[A-Za-z_][\w.]*[(\[].*|(?:self|args|cfg|config|settings|os)\.[\w.]+|[(\[]")
_MAX_LOOKBEHIND = 100


def find_spans(text: str, syntax: Syntax) -> Iterator[Span]:
    # As bytes, because `str.lower` can change a text's length and a search that ignores case is slow.
    for name_end in _NAME_END.finditer(text.encode("ascii", "replace").lower()):
        line = text[max(name_end.start() - _MAX_LOOKBEHIND, 0) : name_end.start()].rpartition("\n")[2]
        name_start = _NAME_START.match(line[::-1])
        prefix = line[: len(line) - (name_start.end() if name_start else 0)]
        name = line[len(prefix) :] + text[name_end.start() : name_end.end()]
        if not (match := _match_value(name, prefix, text, name_end.end())):
            continue
        span = match.span("quoted") if match["quoted"] else _find_bare_span(match, name, prefix, syntax)
        value = text[span[0] : span[1]] if span else ""
        is_reference = value == name.lower() or names.is_secret_variable(value) or is_placeholder(value, name)
        if span and names.is_secret(name, value) and not is_reference:
            yield span


def is_placeholder(value: str, name: str = "") -> bool:
    """Return True if `value` is only a placeholder. Braces do not prove that: ODBC puts real passwords in them."""
    return bool(_PLACEHOLDER.fullmatch(value)) and not (name.lower() == "pwd" and re.fullmatch(r"\{\w+\}", value))


def _match_value(name: str, prefix: str, text: str, position: int) -> re.Match[str] | None:
    if assignment := _ASSIGNMENT.match(text, position):
        return assignment
    if name.startswith("--"):
        return _OPTION_VALUE.match(text, position)
    if _KEYED_CALL.search(prefix):
        return _SECOND_ARGUMENT.match(text, position)
    return _XML_VALUE.match(text, position) if prefix.endswith("<") else None


def _find_bare_span(match: re.Match[str], name: str, prefix: str, syntax: Syntax) -> Span | None:
    """Return the span of an unquoted value, or None if it is code or a sentence."""
    start, word, operator = match.start("bare"), match["bare"], match["sign"]
    if syntax is Syntax.CODE or not operator or "==" in operator or (word.startswith("{") and operator != "="):
        return None
    rest = re.split(r"\s#|[\r\n]", match.string[start : start + 4000], maxsplit=1)[0].rstrip()
    is_line_start = not prefix.strip(" \t-#;")
    if syntax is Syntax.SETTINGS and is_line_start:
        is_yaml_markup = re.fullmatch(r"[&*!][\w-]+|\[.*", word) and ":" in operator
        return None if is_yaml_markup else (start, start + len(rest))
    word = word if word.startswith("{") else word.rstrip(",)}")
    if _EXPRESSION.fullmatch(word):
        return None
    # An exception's name, as in `InvalidToken: ...`, has capitals within it.
    if is_line_start and operator != "=" and not re.search(r"[a-z][A-Z]", name) and not re.search(r"[()\[\]]", rest):
        return start, start + len(rest)
    is_sentence = ":" in operator and re.match(r"[A-Za-z][a-z]*,? [A-Za-z'\"]+\b(?![:=])", rest)
    return None if is_sentence else (start, start + len(word))
