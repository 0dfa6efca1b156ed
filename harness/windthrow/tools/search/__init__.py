"""Searches that take many runs: `hunt` finds and shrinks failures; `bisect` finds the release that caused one."""
