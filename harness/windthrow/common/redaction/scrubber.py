"""Removes secrets and home directory names from the text, files and data that go into a record, a kit or a report."""

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass
from enum import Enum
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, cast

from pydantic import BaseModel

from windthrow.common import cache
from windthrow.common.redaction import formats
from windthrow.common.redaction.detection import detect_encoding, restrict_to_literals, scan_file, scan_text
from windthrow.common.redaction.formats import Span
from windthrow.node.secrecy import PLACEHOLDER, KnownSecrets, redact_spans

type _Line = tuple[float, str]
MIN_SUBSTRING_LENGTH = 8
"""A shorter secret is matched only as a whole word."""
_TYPED_SUFFIX = re.compile(r"\.(json|ya?ml|toml)")
_BARE_PLACEHOLDER = re.compile(
    rf"""(?m)^([ \t-]*["']?[\w.-]+["']?[ \t]*[:=][ \t]*){re.escape(PLACEHOLDER)}(?=,?[ \t\r]*(#|$))"""
)


class Scrubber:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        """Redact `secrets` wherever they appear. Other secrets are recognized by their format or name."""
        self._secrets = KnownSecrets(secrets, min_substring_length=MIN_SUBSTRING_LENGTH)
        directories = {str(path) for path in (Path.home(), Path.home().resolve(), cache.get_root())} - {"/"}
        local_paths = "|".join(re.escape(path[1:]) for path in sorted(directories, key=len, reverse=True))
        # /home/ray is where Ray's images keep a job, and a manifest does not work without it.
        self._homes = re.compile(rf"/(?<![\w.-]/)(?:{local_paths}|(?:home|Users)/(?!ray/)[^/\s'\":]+|root)(?![\w.-])")
        # A report's data repeats the same few names and versions many thousand times.
        self._scrub_cached = lru_cache(maxsize=4096)(self.scrub_text)

    def scrub_text(self, text: str) -> str:
        return self._redact_spans(text, self._find_spans(text))

    def scrub_log(self, lines: Iterable[_Line], head: int, tail: int) -> tuple[list[_Line], int, list[_Line]]:
        """Return the first `head` lines scrubbed, the number omitted, and the last `tail` scrubbed."""
        lines = list(lines)
        timestamps, text = [line[0] for line in lines], "\n".join(line[1] for line in lines)
        # A private key is recognized by its first line, which may be omitted.
        texts = redact_spans(text, _split_spans(text, formats.find_private_keys(text))).split("\n")
        omitted_count = max(len(lines) - head - tail, 0)
        del timestamps[head : head + omitted_count], texts[head : head + omitted_count]
        text = "\n".join(texts)
        texts = self._redact_spans(text, _split_spans(text, self._find_spans(text))).split("\n")
        kept_lines = list(zip(timestamps, texts, strict=False))
        return kept_lines[:head], omitted_count, kept_lines[head:]

    def _find_spans(self, text: str) -> list[Span]:
        return [*self._secrets.find_spans(text), *self._secrets.find_prefix_spans(text), *scan_text(text)]

    def scrub_value[T](self, value: T) -> T:
        """Return a copy of `value` with each string scrubbed. Call it before serializing: escapes hide secrets."""
        return cast(T, self._scrub_copy(value, {}))

    def _scrub_copy(self, value: Any, copies: dict[int, Any]) -> Any:
        if isinstance(value, str):
            return value if isinstance(value, Enum) else self._scrub_cached(value)
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, dict):
            return {key: self._scrub_copy(item, copies) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return getattr(type(value), "_make", type(value))([self._scrub_copy(item, copies) for item in value])
        if not (isinstance(value, BaseModel) or is_dataclass(value)):
            return value
        if id(value) not in copies:
            copies[id(value)] = copy.copy(value)
            vars(copies[id(value)]).update(self._scrub_copy(vars(value), copies))
        return copies[id(value)]

    def scrub_path(self, path: str) -> str:
        """Scrub the relative `path`, which may pass through a home directory."""
        return re.sub(r"(^|/)(?:home|Users)/[^/]+", r"\1home/user", self.scrub_text(path))

    def scrub_file(self, name: str, data: bytes) -> bytes | None:
        """Return `data` scrubbed, or None for a binary file with a secret.

        In a binary file only known secrets, tokens and private keys count: libraries contain example URLs with logins.
        """
        if not (encoding := detect_encoding(data)):
            text = data.decode("utf-8", "ignore")
            has_secret = any(self._secrets.find_spans(text.replace("\0", ""))) or any(formats.find_tokens(text))
            return None if has_secret or any(formats.find_private_keys(text)) else data
        text = data.decode(encoding, "surrogateescape")
        result = self._homes.sub("~", _replace_spans(name, text, scan_file(name, text, self._secrets.find_spans(text))))
        return data if result == text else result.encode(encoding, "surrogateescape")

    def _redact_spans(self, text: str, spans: Iterable[Span]) -> str:
        return self._homes.sub("~", redact_spans(text, spans))


def _split_spans(text: str, spans: Iterable[Span]) -> list[Span]:
    return [line.span() for span in spans for line in re.compile(".+").finditer(text, *span)]


def _replace_spans(name: str, text: str, spans: Sequence[Span]) -> str:
    """Replace `spans` of `text`, the content of the file `name`, and quote a placeholder if its format needs that."""
    redacted_text = redact_spans(text, spans)
    needs_quotes = spans and _TYPED_SUFFIX.fullmatch(PurePosixPath(name).suffix.lower())
    return _BARE_PLACEHOLDER.sub(rf'\1"{PLACEHOLDER}"', redacted_text) if needs_quotes else redacted_text


def redact_file(name: str, data: bytes, secrets: KnownSecrets) -> bytes | None:
    """Return `data` without `secrets`, or None for a binary file that holds one."""
    if not (encoding := detect_encoding(data)):
        return None if any(secrets.find_spans(data.decode("utf-8", "ignore").replace("\0", ""))) else data
    text = data.decode(encoding, "surrogateescape")
    spans = restrict_to_literals(name, text, list(secrets.find_spans(text)))
    return _replace_spans(name, text, spans).encode(encoding, "surrogateescape") if spans else data
