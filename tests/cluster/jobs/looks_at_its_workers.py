"""Prints the state of new Ray workers, to compare runs with and without the `fork` shortcut."""

import json
import os
import random
import signal
import sys
from pathlib import Path

import ray


@ray.remote(num_cpus=1)
class Worker:
    def describe_process(self):
        is_preloaded = "pandas" in sys.modules
        import numpy as np
        import xgboost

        with open("/proc/self/cmdline") as cmdline:
            invariants = [
                cmdline.read().rstrip("\0 "),
                os.getcwd().startswith("/windthrow/work"),
                os.environ.get("OMP_NUM_THREADS"),
                os.environ.get("MODE"),
            ]
        invariants += [str(signal.getsignal(signal.SIGCHLD)), os.path.basename(sys.argv[0]), xgboost.__version__]
        samples = [random.random(), np.random.rand(), hash("column")]
        return {
            "alike": [*invariants, is_preloaded],
            "draws": samples,
            "parent": Path(f"/proc/{os.getppid()}/cmdline").read_text(),
        }

    def exit_process(self):
        os._exit(3)


ray.init()
reports = []
env_options = {"runtime_env": {"env_vars": {"MODE": "other"}}}
for options in ({}, {}, {}, env_options, env_options):
    worker = Worker.options(**options).remote()
    reports.append(ray.get(worker.describe_process.remote()))
    try:
        ray.get(worker.exit_process.remote())
    except ray.exceptions.RayActorError as error:
        reports[-1]["alike"].append(type(error).__name__)
# Use one write and a new line, because another thread prints Ray's messages about the killed workers.
sys.stdout.write(f"\nseen {json.dumps(reports)}\n")
