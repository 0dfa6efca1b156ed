"""Runs the checks of each training, and reports their results.

Arguments: the timeout of one check in seconds, then a `ReplayTask` for each training.
"""

from __future__ import annotations

import os
import sys
import warnings
from contextlib import suppress

from .. import probe
from ..capture import prediction_inputs, store
from ..probe.connection import send_report
from ..protocol.message import decode_message
from ..protocol.replay import PredictionInputs, ReplayTask

_UNUSED_MODULES = ("sklearn", "pandas", "pyarrow", "dask", "matplotlib", "polars")


def main(timeout: float, arguments: list[str]) -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    warnings.simplefilter("ignore")
    probe.remove_import_hook()
    # A pickled objective may refer to the job's modules.
    sys.path.append(os.getcwd())
    tasks: list[ReplayTask] = list(map(decode_message, arguments))
    names = (name for task in tasks for ranks in (task.inputs, task.outcomes, *task.earlier_inputs) for name in ranks)
    # A capture that cannot be loaded is reported by its checks.
    with suppress(Exception):
        if not any(store.load_object(name).needs_job_modules for name in names):
            # The libraries import these optional modules, which takes several times as long as most replays.
            sys.modules.update(dict.fromkeys(_UNUSED_MODULES))  # type: ignore[arg-type]
    from .checks import run_checks

    for report in run_checks(tasks, timeout):
        send_report(report)
    if hashes := prediction_inputs.read_sample():
        send_report(PredictionInputs(hashes))


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:])
