"""Prints a matrix's progress: one line as each cell finishes, then the changes in detail."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from windthrow.runner.tally import EXIT_UNEXPECTED
from windthrow.tools.matrix import merge
from windthrow.tools.matrix.comparison import BaselineComparison, Change
from windthrow.tools.matrix.results_file import CellResult, MatrixPlan
from windthrow.tools.report.text import to_printable


def _get_style(comparison: BaselineComparison) -> str:
    return "yellow" if comparison.change is Change.NO_ANSWER else "red" if comparison.exit_status else "green"


class Scoreboard:
    def __init__(self, as_json: bool) -> None:
        # pytest replaces sys.stdout while it runs.
        self._json_stream = sys.stdout if as_json else None
        self._console = Console(file=sys.stderr if as_json else sys.stdout, highlight=False, soft_wrap=True)
        self._finished_count = 0

    def log(self, text: str) -> None:
        self._console.print(Text(to_printable(text), "dim"))

    def on_start(self, plan: MatrixPlan, parallelism: int, results: Path) -> None:
        self._cells, self._results = {cell.id: cell for cell in plan.shard_cells}, results
        prefix = f"shard {plan.shard}: " if plan.shard.total > 1 else ""
        cell_count = f"{len(self._cells)} cell{'' if len(self._cells) == 1 else 's'}"
        self.log(f"{prefix}{cell_count} on the {plan.backend} backend, {min(parallelism, len(self._cells))} at a time")

    def on_result(self, result: CellResult, runs: list[dict[str, Any]]) -> None:
        comparison = BaselineComparison(self._cells[result.cell], result)
        self._finished_count += 1
        counter = f"[{self._finished_count:>{len(str(len(self._cells)))}}/{len(self._cells)}] "
        notes = [comparison.name] if comparison.name != comparison.label else []
        notes += [comparison.flakiness] if comparison.flakiness else []
        verdict = f"{comparison.label} ({', '.join(notes)})" if notes else comparison.label
        name = to_printable(result.cell)
        self._console.print(Text.assemble((counter, "dim"), f"{name}: ", (verdict, _get_style(comparison))))
        if self._json_stream:
            for run in runs:
                print(json.dumps({**run, "change": comparison.change}), file=self._json_stream, flush=True)

    def on_finish(self, comparisons: Sequence[BaselineComparison], log_path: Path) -> None:
        for comparison in comparisons:
            if comparison.exit_status or comparison.change is Change.UNRESOLVABLE:
                title, _, body = to_printable(str(comparison)).partition("\n")
                record = f"\n  record   {self._results / comparison.run.record}" if comparison.run else ""
                self._console.print(Text.assemble("\n", (title, f"bold {_get_style(comparison)}"), "\n", body, record))
        status = merge.get_exit_status(comparisons)
        self._console.print(Text(f"\n{merge.format_tally(comparisons)}", "bold red" if status else "bold green"))
        if any(comparison.change is Change.LOST for comparison in comparisons):
            self.log(f"pytest's output is in {log_path}")
        if status == EXIT_UNEXPECTED or any(comparison.change is Change.NEW for comparison in comparisons):
            self.log(f"to make this the baseline: windthrow accept {self._results}")
        self.log(f"to write an HTML report: windthrow report {self._results}")
