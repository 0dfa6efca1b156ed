"""Finds known secret values in text, in any common encoding. Used by the nodes and by `redaction`."""

from __future__ import annotations

import base64
import json
import operator
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile

PLACEHOLDER = "[secret]"
MIN_SECRET_LENGTH = 4
"""A shorter value would match too much ordinary text."""
_BASE64_LINE_LENGTH = 76
_ELLIPSIS = re.compile(r"…|\.\.\.")
"""Follows truncated text."""
_MIN_LINE_LENGTH, _MIN_PREFIX_LENGTH = 150, 8


class KnownSecrets:
    def __init__(self, secrets: Iterable[str], min_substring_length: int = 0) -> None:
        """Match a secret that is shorter than `min_substring_length` only as a whole word."""
        parts = {part.strip() for secret in secrets for part in (secret, *secret.splitlines())}
        self._secrets = {part for part in parts if len(part) >= MIN_SECRET_LENGTH}
        self._tokens = {secret for secret in self._secrets if len(secret) < min_substring_length}
        variants = {text for part in self._secrets for text in _list_variants(part) if len(text) >= MIN_SECRET_LENGTH}
        # URL encoding preserves letters and digits, so a substring test for them avoids most regex searches.
        self._variants = {text: max(re.findall("[A-Za-z0-9]*", text), key=len) for text in variants}

    def find_spans(self, text: str) -> Iterator[tuple[int, int]]:
        for variant, literal in self._variants.items():
            if literal in text:
                yield from (match.span() for match in _build_regex(variant, variant in self._tokens).finditer(text))

    def find_prefix_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the span of each prefix of a secret at which `text` was truncated."""
        for secret in self._secrets:
            start = -1
            while (start := text.find(secret[:MIN_SECRET_LENGTH], start + 1)) >= 0:
                end = start + sum(takewhile(bool, map(operator.eq, secret, text[start : start + len(secret)])))
                # A short line that ends with a prefix of a secret is more likely a coincidence than a truncation.
                line_length = end - text.rfind("\n", 0, start)
                is_significant = end - start >= _MIN_PREFIX_LENGTH or line_length > _MIN_LINE_LENGTH
                is_truncated = _ELLIPSIS.match(text, end) or (is_significant and text[end : end + 1] in ("", "\n"))
                if is_truncated and not text[start - 1 : start].isalnum():
                    yield start, end


def truncate_at_word(text: str, max_length: int) -> str:
    """Truncate `text` to `max_length` at a space, because a partial secret could not be redacted later."""
    return text if len(text) <= max_length else text[: max_length + 1].rpartition(" ")[0] + " …"


def redact_spans(text: str, secret_spans: Iterable[tuple[int, int]]) -> str:
    """Replace `secret_spans` in `text` with `PLACEHOLDER`, merging overlaps and existing placeholders."""
    sorted_spans = sorted(secret_spans)
    if not sorted_spans:
        return text
    parts, offset = [], 0
    for start, end in sorted([*sorted_spans, *(match.span() for match in re.finditer(re.escape(PLACEHOLDER), text))]):
        if start >= offset:
            parts += [text[offset:start], PLACEHOLDER]
        offset = max(offset, end)
    return "".join([*parts, text[offset:]])


def _list_variants(secret: str) -> Iterator[str]:
    data = secret.encode("utf-8", "replace")
    yield from (secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], data.hex())
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        # Base64 encodes groups of three bytes, so a secret has three encodings, depending on its offset.
        for shift in range(3):
            encoded = encode(bytes(shift) + data).decode()
            start, end = (0, 2, 3)[shift], (shift + len(data)) * 4 // 3
            yield from (encoded[start:], encoded[start:].rstrip("="), encoded[start:end])
    encoded = base64.b64encode(data).decode()
    for text in (encoded, encoded[: len(data) * 4 // 3]):
        yield from (text[start : start + _BASE64_LINE_LENGTH] for start in range(0, len(text), _BASE64_LINE_LENGTH))


@lru_cache(maxsize=4096)
def _build_regex(variant: str, is_whole_word: bool) -> re.Pattern[str]:
    pattern = "".join(map(_build_character_pattern, variant))
    return re.compile(rf"(?<!\w){pattern}(?!\w)" if is_whole_word else pattern)


def _build_character_pattern(character: str) -> str:
    """Return a regex for `character`, literal or URL-encoded. Encoders differ, and a nested URL is encoded twice."""
    if character.isascii() and character.isalnum():
        return character
    encoded = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode("utf-8", "replace"))
    plus = r"|\+|%2b" if character == " " else ""
    return f"(?:(?i:{encoded}{plus})|{re.escape(character)})"
