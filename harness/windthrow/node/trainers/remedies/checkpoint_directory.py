"""Checkpoints in a directory that all nodes share."""

import pathlib
import re
import shutil
import warnings
from typing import Any, Dict, Iterator, List, Optional

from .atomic_write import resolve_local_path, write_atomically
from .checkpoint_store import CheckpointStore


class CheckpointDirectory(CheckpointStore):
    """Keeps the last three checkpoints in `path`, which must belong to one training of one run."""

    def __init__(self, path: Any, interval: Optional[int] = None) -> None:
        super().__init__(interval)
        self.path = resolve_local_path(path)

    def iterate_newest_first(self) -> Iterator[pathlib.Path]:
        paths = [path for path in self.path.glob("resume-*") if re.fullmatch(r"resume-\d+", path.name)]
        return iter(sorted(paths, key=lambda path: int(path.name.partition("-")[2]), reverse=True))

    def save(self, name: str, model: Optional[bytes], history: List[Any], is_final: bool = False) -> None:
        try:
            super().save(name, model, history, is_final)
        except OSError as error:
            if not is_final:
                raise
            warnings.warn(f"cannot mark {self.path} as finished: {error}", stacklevel=2)  # the job has its model

    def write_files(self, files: Dict[str, bytes], metrics: Dict[str, float]) -> None:
        if files:
            older = list(self.iterate_newest_first())
            number = int(older[0].name.partition("-")[2]) + 1 if older else 1
            for name, content in files.items():
                write_atomically(self.path / f"resume-{number}" / name, content)
            for path in reversed(older[2:]):
                shutil.rmtree(path, ignore_errors=True)
