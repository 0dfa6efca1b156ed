"""Decides which of the user's files discovery may expose to the nodes without an explicit option."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from windthrow.common import source_files
from windthrow.common.redaction import file_kinds, settings_files
from windthrow.stacks.local import is_project

_DATA_SET_METADATA = re.compile(
    r"(?i)_SUCCESS|_(common_)?metadata|_(started|committed)_\d+|\..*\.crc|\.DS_Store|(README|LICENSE)(\.(md|txt))?"
)


class Denial(NamedTuple):
    reason: str
    is_special_file: bool = False


_CREDENTIALS, NOT_DATA = Denial("credentials"), Denial("not plain data, outside the project")


class AccessPolicy:
    def __init__(self, directories: Iterable[Path]) -> None:
        """The project consists of `directories`, each with the repository or Python project around it."""
        self._home = Path.home().resolve()
        self._roots = sorted({f"{self._find_root(directory.resolve())}/" for directory in directories}, reverse=True)
        self._dotfiles = f"{self._home}/."
        self._link_reasons: dict[str, Denial | None] = {}
        self.denied_paths: dict[Path, Denial] = {}

    def _find_root(self, directory: Path) -> Path:
        """Return the project root of `directory`. A dotfiles repository does not make the home directory one."""
        ancestors = [path for path in (directory, *directory.parents) if not self._home.is_relative_to(path)]
        repositories = (path for path in ancestors if os.path.exists(path / ".git"))
        return next(repositories, None) or next(filter(is_project, ancestors), directory)

    def _get_project_name(self, path: str) -> str | None:
        """Return `path` relative to the project, or None. The dotfiles in the home directory are never in it."""
        for root in self._roots:
            if path.startswith(root) and not (path.startswith(self._dotfiles) and self._dotfiles.startswith(root)):
                return path.removeprefix(root)
        return None

    def list_mountable(self, path: Path) -> list[Path]:
        """Return `[path]`, or the fewest paths below it that cover its allowed files.

        A directory outside the project is allowed whole or not at all.
        """
        real_path = os.path.realpath(path)
        if self._get_project_name(real_path) is not None:
            return self._cover_allowed(path, self._check_tree(path, real_path))
        if reason := self._check_directory(path, real_path):
            self.denied_paths[path] = reason
        return [] if reason else [path]

    def list_copyable(self, path: Path) -> list[Path]:
        """Like `list_mountable`, for a module or a package. Its Python files may be outside the project."""
        reasons = ((file, self._check_entry(file, os.path.realpath(file))) for file in source_files.list_files(path))
        entries = ((file, None if (file.suffix, reason) == (".py", NOT_DATA) else reason) for file, reason in reasons)
        return self._cover_allowed(path, entries)

    def _cover_allowed(self, root: Path, entries: Iterable[tuple[Path, Denial | None]]) -> list[Path]:
        reasons = dict(entries)
        files = [file for file, reason in reasons.items() if not reason]
        for file in settings_files.list_settings_files(root, files):
            # A private key, such as a service account's, may be in a file with any name.
            if file.suffix != ".py" and file.is_file() and settings_files.has_private_key(file):
                reasons[file] = _CREDENTIALS
        denied_paths = {file: reason for file, reason in reasons.items() if reason}
        if not denied_paths:
            return [root]
        self.denied_paths |= denied_paths
        ancestors = {parent for file in denied_paths for parent in file.parents}
        files = [file for file in files if file not in denied_paths]
        return sorted({next(path for path in (*file.parents[::-1], file) if path not in ancestors) for file in files})

    def _check_directory(self, root: Path, real_root: str) -> Denial | None:
        """Return the first reason to withhold anything in `root`. An empty directory is not known to be for data."""
        file_count = 0
        for file, denial in self._check_tree(root, real_root):
            if denial:
                return denial if file == root else denial._replace(reason=f"{file.name} in it is {denial.reason}")
            file_count += 1
        return None if file_count or self._get_project_name(real_root) else NOT_DATA

    def _check_tree(self, path: Path, real_path: str) -> Iterator[tuple[Path, Denial | None]]:
        """Yield each file and link at or below `path`, with the reason to withhold it. Nothing is skipped."""
        if not os.path.isdir(path):
            yield path, self._check_entry(path, real_path)
            return
        try:
            entries = list(os.scandir(path))
        except OSError:
            yield path, Denial("a directory that cannot be listed")
            return
        for entry in entries:
            if entry.is_symlink():
                yield path / entry.name, self._check_link(path / entry.name)
            else:
                yield from self._check_tree(path / entry.name, f"{real_path}/{entry.name}")

    def _check_link(self, link: Path) -> Denial | None:
        target = os.path.realpath(link)
        if not os.path.isdir(target):
            return self._check_entry(link, target)
        if target not in self._link_reasons:
            self._link_reasons[target] = NOT_DATA  # the result for a link that leads back here
            self._link_reasons[target] = self._check_directory(link, target)
        return self._link_reasons[target]

    def _check_entry(self, file: Path, real_path: str) -> Denial | None:
        """Return the reason to withhold `file`, judged by its own name and by `real_path`, where it leads."""
        try:
            if not stat.S_ISREG(os.stat(real_path).st_mode):  # a read-only mount does not block a socket
                return Denial("a socket, FIFO or device", is_special_file=True)
        except OSError:
            return None  # a broken link exposes nothing
        project_name = self._get_project_name(real_path)
        names = {project_name or real_path, self._get_project_name(str(file)) or file.name}
        if any(map(file_kinds.is_credentials_file, names)):
            return _CREDENTIALS
        name = os.path.basename(real_path)
        return None if project_name or file_kinds.is_data_file(name) or _DATA_SET_METADATA.fullmatch(name) else NOT_DATA
