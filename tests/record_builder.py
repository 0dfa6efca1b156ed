"""Builds records event by event, without a cluster."""

import collections
import itertools
import json
from typing import Self

from windthrow.checker import judge_record
from windthrow.node.protocol.message import decode_message
from windthrow.record.reader import TWIN, Record
from windthrow.record.writer import Writer

KILL = {"kind": "kill", "rank": 1, "at": {"round": 10}}
RESET = {"kind": "reset", "between": ["worker-0", "worker-1"], "at": {"round": 10}}
METRIC = {"pattern": r"rmse=(\S+)", "tolerance": "10%"}
RESET_ERROR = "LightGBMError: Socket recv error, Connection reset by peer (code: 104)"


class RecordBuilder:
    def __init__(self, directory, faults=(), workload=(), writer=None, start_time=0, **config):
        self.workload = {"script": "job.py", **dict(workload)}
        scenario = {"workload": self.workload, "faults": list(faults), **config}
        metadata = {"cell": "story/default", "has_twin": bool(faults or config.get("reference"))}
        self.writer = writer or Writer(directory, metadata, scenario)
        self.t = start_time
        self.round_counters = collections.defaultdict(itertools.count)
        self.ids = itertools.count(1)
        self.add_event("job_start", node="head", pid=5)

    def add_event(self, kind, after=0.01, **fields) -> Self:
        self.t += after
        self.writer.add_event(decode_message(json.dumps({"kind": kind, "t": round(self.t, 4), **fields})))
        return self

    def advance_time(self, seconds) -> Self:
        self.t += seconds
        return self

    def add_idle_samples(self, seconds, **usage) -> Self:
        """Add one stall sample for each second."""
        for _ in range(seconds + 1):
            self.add_event("stall_sample", after=1, seconds=1, **usage)
        return self

    def create_twin(self) -> RecordBuilder:
        return RecordBuilder(self.writer.directory / TWIN, workload=self.workload)

    def add_log(self, text, node="head", source="job") -> Self:
        return self.add_event("log", node=node, source=source, text=text + "\n")

    def inject_fault(self, index=0, landed=True) -> Self:
        self.add_event("fault_fired", fault=index)
        return self.add_event("fault_landed" if landed else "fault_missed", fault=index, text="so the kernel says")

    def start_attempt(self, first=0, planned=30, world=2, params="a", rows=500, local=False, **fields):
        """Start an attempt, and return the IDs of its fits."""
        group = None if local else f"group{next(self.ids)}"
        fits = []
        for rank in range(1 if local else world):
            fit_id = next(self.ids)
            defaults = {
                "library": "lightgbm",
                "params": params,
                "group": group,
                "rank": rank,
                "world": 1 if local else world,
            }
            defaults |= {
                "node": f"worker-{rank}",
                "pid": fit_id,
                "thread": 1,
                "team": None,
                "first_finisher_wins": False,
            }
            self.add_event("fit_start", fit=str(fit_id), round=first, planned=planned, rows=rows, **(defaults | fields))
            self.round_counters[str(fit_id)] = itertools.count(first or 0)
            fits.append(str(fit_id))
        return fits

    def add_rounds(self, fits, round_count) -> Self:
        for _, fit in itertools.product(range(round_count), fits):
            self.add_event("round", fit=fit, round=next(self.round_counters[fit]))
        return self

    def end_fits(self, fits, how="returned", **fields) -> Self:
        defaults = {"digest": "same", "trees": ["t"]} if how == "returned" else {}
        for fit in fits:
            self.add_event("fit_end", fit=fit, how=how, **(defaults | fields))
        return self

    def add_training(self, first=0, planned=30, stop=None, digest="same", **kwargs) -> Self:
        """Add an attempt that returns after `planned` rounds, or at round `stop`."""
        fits = self.start_attempt(first, planned, **kwargs)
        return self.add_rounds(fits, planned if stop is None else stop - first).end_fits(fits, digest=digest)

    def add_failed_attempt(self, at=10, first=0, planned=30, fault=0, **kwargs) -> Self:
        """Add an attempt whose last rank is killed at round `at`."""
        fits = self.start_attempt(first, planned, **kwargs)
        self.add_rounds(fits, at - first)
        if fault is not None:
            self.inject_fault(fault)
        return self.end_fits(fits[-1:], "gone").end_fits(fits[:-1], "raised", error=RESET_ERROR)

    def retry_job(self, status=-9, wait=5) -> Self:
        """Fail the job with `status`, and restart it after `wait` seconds."""
        return self.add_event("job_failed", node="head", status=status).add_event(
            "job_start", after=wait, node="head", pid=6
        )

    def exit_job(self, status=0) -> Self:
        return self.add_event("job_exit", node="head", status=status).add_event("finished")

    def judge_run(self):
        return judge_record(Record(self.writer.directory))
