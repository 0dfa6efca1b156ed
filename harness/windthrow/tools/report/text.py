"""Escapes text from users and their jobs, so that no output format interprets it as markup."""

import re
from collections.abc import Iterable
from urllib.parse import quote

_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def to_printable(text: str) -> str:
    """Remove terminal colours from `text`, and the characters that are invalid in XML or UTF-8."""
    return _UNPRINTABLE.sub("", text)


def format_url(text: str | None) -> str:
    """Return `text` as a quoted URL, or "" if it is not an HTTP or HTTPS URL."""
    return quote(to_printable(text), safe="/:?#=&%+@,;~") if text and re.match(r"https?://\S+\Z", text) else ""


def format_code(text: str) -> str:
    """Return `text` as a one-line Markdown code span, which disables markup, links and mentions."""
    text = " ".join(to_printable(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if "`" in text or not text else ""
    return f"{fence}{pad}{text}{pad}{fence}"


def format_text(text: str) -> str:
    """Return `text` unchanged if it contains no Markdown syntax, and otherwise as a code span."""
    return text if re.fullmatch(r"(?:[A-Za-z0-9 ,.'-]|(?<=\w)_(?=\w))*", text) else format_code(text)


def format_names(names: Iterable[str], limit: int = 6) -> str:
    """Join the first `limit` of `names` with commas, and count the rest."""
    items = list(names)
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def format_table(headers: list[str], rows: Iterable[list[str]]) -> str:
    """Return a Markdown table. The cells of `rows` must already be Markdown."""
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headers, *rows)]
    return "\n".join([lines[0], "|---" * len(headers) + "|", *lines[1:]]) + "\n"
