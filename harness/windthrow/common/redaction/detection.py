"""Finds the secrets in a text by their format or their name."""

import io
import itertools
import re
import tokenize
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from windthrow.common.redaction import assignments, formats
from windthrow.common.redaction.assignments import Syntax
from windthrow.common.redaction.formats import Span

_SETTINGS = re.compile(r"\.(ini|cfg|conf|cnf|properties|env|ya?ml|toml)")
_CODE = re.compile(r"\.(pyx|pxd|[ch](c|pp|xx|uh?)?|java|scala|kt|[jt]s|go|rs|r)")
_FORMAT_FIELD = re.compile(r"\{[\w.]*\}")
_WORD_LIKE = re.compile(r"(?s).{0,5}|[\d.]{6,7}|[A-Za-z_ -]{6,7}|[a-z]{8,11}")
_OPENING = re.compile(r"""([A-Za-z]*)('''|\"\"\"|'|")""")


def scan_text(text: str, syntax: Syntax = Syntax.TEXT) -> list[Span]:
    """Return the spans of the secrets in `text` that are recognized by their format or name."""
    spans = (span for span in formats.find_credentials(text) if not assignments.is_placeholder(text[slice(*span)]))
    return [*formats.find_tokens(text), *formats.find_private_keys(text), *spans, *assignments.find_spans(text, syntax)]


def scan_file(name: str, text: str, known_spans: Iterable[Span] = ()) -> list[Span]:
    """Detect secrets in the file `name`. In Python only literals and comments count, so that a replay still runs."""
    suffix = PurePosixPath(name).suffix.lower()
    syntax = Syntax.SETTINGS if _SETTINGS.fullmatch(suffix) else Syntax.CODE if _CODE.fullmatch(suffix) else Syntax.TEXT
    return restrict_to_literals(name, text, [*known_spans, *formats.find_private_keys(text)], scan_text(text, syntax))


def restrict_to_literals(name: str, text: str, exact_spans: Sequence[Span], guesses: Sequence[Span] = ()) -> list[Span]:
    """For a Python file, return the parts of `exact_spans` in literals, and the `guesses` that lie within one."""
    if not name.lower().endswith((".py", ".pyi")) or not (exact_spans or guesses):
        return [*exact_spans, *guesses]
    try:
        literals = _Literals(text)
    except SyntaxError, tokenize.TokenError:
        return [*exact_spans, *guesses]
    spans = [span for span in guesses if literals.intersect(span) == [span] and not _FORMAT_FIELD.search(text, *span)]
    return [*spans, *(part for span in exact_spans for part in literals.intersect(span))]


def is_word_like(value: str) -> bool:
    """Return True for a value such as `postgres`, which has another meaning wherever no name marks it as secret."""
    return bool(_WORD_LIKE.fullmatch(value))


def select_distinctive(text: str, spans: Iterable[Span]) -> list[str]:
    """Return the values at `spans` that can be searched for in other text."""
    values = (text[start:end] for start, end in spans)
    return [value for value in values if not is_word_like(value) and "\n" not in value]


def detect_encoding(data: bytes) -> str | None:
    """Return None for a binary file. Windows tools write settings in UTF-16."""
    if b"\0" not in data:
        return "utf-8"
    is_utf_16 = data[:2] in (b"\xff\xfe", b"\xfe\xff") and not re.search("[\0\ufffd]", data.decode("utf-16", "replace"))
    return "utf-16" if is_utf_16 else None


class _Literals:
    """The spans of string contents, comments and numbers, where a replacement does not break the Python `code`."""

    def __init__(self, code: str) -> None:
        self._code = code
        lines = io.StringIO(code, newline="").readlines()
        offsets = [0, 0, *itertools.accumulate(map(len, lines))]
        self._spans: list[Span] = []
        depth, string_start = 0, 0
        for token in tokenize.generate_tokens(iter(lines).__next__):
            kind = tokenize.tok_name[token.type]
            # From Python 3.12 an f-string is several tokens.
            depth += kind.endswith("STRING_START") - kind.endswith("STRING_END")
            if kind.endswith("STRING_START") and depth == 1:
                string_start = offsets[token.start[0]] + token.start[1]
            elif not depth and kind.endswith(("STRING", "STRING_END", "COMMENT", "NUMBER")):
                start = string_start if kind.endswith("_END") else offsets[token.start[0]] + token.start[1]
                self._add_literal(start, offsets[token.end[0]] + token.end[1])

    def _add_literal(self, start: int, end: int) -> None:
        if opening := _OPENING.match(self._code, start, end):
            start, end = opening.end(), end - len(opening[2])
            if "f" in opening[1].lower():
                for field in re.compile(r"(?<!\{)\{(?!\{)[^{}]*\}").finditer(self._code, start, end):
                    self._spans.append((start, field.start()))
                    start = field.end()
        self._spans.append((start, end))

    def intersect(self, span: Span) -> list[Span]:
        """Return the parts of `span` that lie in literals."""
        index = max(bisect_right(self._spans, (span[0], len(self._code))) - 1, 0)
        spans = itertools.takewhile(lambda literal: literal[0] < span[1], itertools.islice(self._spans, index, None))
        return [(max(start, span[0]), min(end, span[1])) for start, end in spans if end > max(start, span[0])]
