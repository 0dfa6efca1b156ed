"""Stacks: locked Python environments, built by uv and cached by their content."""

from windthrow.stacks.build import build_environment, export_packages
from windthrow.stacks.lock import Lock
from windthrow.stacks.resolve import resolve_stack
from windthrow.stacks.solver import ResolutionError

__all__ = ["Lock", "ResolutionError", "build_environment", "export_packages", "resolve_stack"]
