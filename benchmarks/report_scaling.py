"""Measures how `windthrow report` scales: `python benchmarks/report_scaling.py RUN`, where RUN is any record.

Copies of that record are stored as 1,000 and as 10,000 runs, adding either nights or cells. Times are the command's CPU
seconds, including startup.
"""

import datetime
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from windthrow.checker import judge_record
from windthrow.record.reader import Record
from windthrow.tools.matrix import results_file
from windthrow.tools.matrix.results_file import CellResult, MatrixPlan, PlannedCell, RunSummary

SERIES = {"more nights": [(100, 10), (100, 100)], "more cells": [(100, 10), (1000, 10)]}


def write_results(results: Path, record: Record, cell_count: int, night_count: int) -> None:
    judgement = judge_record(record)
    planned_cells = [PlannedCell(id=f"scenario{number // 10}/case{number % 10}") for number in range(cell_count)]
    for night in range(night_count):
        cell_results = []
        for number, cell in enumerate(planned_cells):
            run = RunSummary.from_judgement(f"{night}-{number}", judgement, 60)
            shutil.copytree(record.directory, results / run.record, copy_function=os.symlink)
            cell_results.append(CellResult(cell=cell.id, runs=[run], packages=record.metadata["packages"]))
        start_time = datetime.datetime.fromtimestamp(night * 86400, datetime.UTC)
        plan = MatrixPlan(id=str(night), started=start_time, backend="local", cells=planned_cells)
        results_file.create_file(results_file.get_path(results, plan.id), plan, cell_results)


def time_report(record: Record, cell_count: int, night_count: int) -> float:
    with tempfile.TemporaryDirectory() as results:
        write_results(Path(results), record, cell_count, night_count)
        start_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-m", "windthrow", "report", results], stdout=subprocess.DEVNULL)
        end_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        page_count = len(list(Path(results).glob("report/runs/*.html")))
    cpu_seconds = end_usage.ru_utime + end_usage.ru_stime - start_usage.ru_utime - start_usage.ru_stime
    print(f"  {cell_count} cells, {night_count} nights: {page_count} pages in {cpu_seconds:.1f}s", flush=True)
    return cpu_seconds


if __name__ == "__main__":
    sample = Record(Path(sys.argv[1]).resolve())
    for label, sizes in SERIES.items():
        small_seconds, large_seconds = (time_report(sample, *size) for size in sizes)
        print(f"{label}: 10,000 runs take {large_seconds / small_seconds:.1f} times as long as 1,000", flush=True)
