"""A pytest plugin that replaces the cluster: a cell's `args` define the action of each of its runs.

The stack, the record, the verdict and the matrix are real.
"""

import os
import signal
import time

from tests.record_builder import RecordBuilder
from windthrow.runner import single_run


def run_scripted_job(setup, queue, *args):
    actions = setup.cell.spec.workload.args or ["pass"]
    run_index = len(list(queue.writer.directory.parent.glob(f"*-{setup.cell.case}-*"))) - 1
    action = actions[run_index % len(actions)]
    if action == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if action == "hang":
        time.sleep(600)
    builder = RecordBuilder(None, writer=queue.writer)
    if action != "pass":
        builder.add_log(f"ValueError: {action}")
    builder.exit_job(int(action != "pass"))


single_run.run_on_new_cluster = run_scripted_job
