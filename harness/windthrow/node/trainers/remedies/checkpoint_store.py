"""What a checkpoint holds, and which checkpoint a training resumes from."""

import hashlib
import json
import pathlib
from typing import Any, Dict, Iterator, List, Optional, Tuple


class CheckpointStore:
    """A checkpoint is a model file and a `state.json` with its checksum and each round's evaluation results."""

    def __init__(self, interval: Optional[int] = None) -> None:
        """`interval` is in rounds. The default is a twentieth of the training, and at most 100."""
        self.interval = interval

    def iterate_newest_first(self) -> Iterator[pathlib.Path]:
        raise NotImplementedError

    def write_files(self, files: Dict[str, bytes], metrics: Dict[str, float]) -> None:
        """Every rank calls this. `files` is empty on all but one."""
        raise NotImplementedError

    def is_writer(self, is_first_rank: bool) -> bool:
        return is_first_rank

    def is_due(self, completed_rounds: int, total_rounds: int) -> bool:
        interval = self.interval or min(max(total_rounds // 20, 1), 100)
        return completed_rounds % interval == 0 and completed_rounds < total_rounds

    def save(self, name: str, model: Optional[bytes], history: List[Any], is_final: bool = False) -> None:
        files = {}
        if model is not None:
            state = {"sha256": hashlib.sha256(model).hexdigest(), "history": history, "is_final": is_final}
            files = {name: model, "state.json": json.dumps(state).encode()}
        last_results = history[-1] if history else []
        self.write_files(files, {f"{dataset}-{metric}": value for dataset, metric, value in last_results})

    def load(self, name: str, total_rounds: int) -> Tuple[Optional[bytes], List[Any]]:
        """Return the model and history of the newest intact checkpoint since the last finished training."""
        for directory in self.iterate_newest_first():
            try:
                state = json.loads((directory / "state.json").read_bytes())
                if state["is_final"]:
                    break
                model = (directory / name).read_bytes()
            except (FileNotFoundError, ValueError):  # after any other error, ranks might choose differently
                continue
            # Both libraries can crash the process on a damaged model, so they never see one.
            if hashlib.sha256(model).hexdigest() == state["sha256"] and len(state["history"]) < total_rounds:
                return model, state["history"]
        return None, []
