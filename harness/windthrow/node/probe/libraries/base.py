"""The type of the `LIBRARY` that each library's module exports."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple

from ..models import Reader


class Library(NamedTuple):
    hooks: Mapping[str, Callable[[Any], None]]
    """The function that instruments each of the library's modules after import, keyed by module name."""
    reader: Reader
    error_class: str
    """The name of the library's exception class, for a broken collective and for any other error."""
    error_noise: str | None
    """Matches the irrelevant parts of an error message, such as timestamps and native stack traces."""
    normalize_error: Callable[[str], str]
    """Removes from any error message this library's text that varies between runs of the same failure."""
    get_link_timeout: Callable[[tuple[int, ...], float | None], float]
    """Maps the version and `Connect.time_out` to the seconds that a rank waits on a silent link, possibly `inf`."""
