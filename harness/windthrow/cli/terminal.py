"""Shows runs on the command line: their progress, their verdicts, and the shell of `run --shell`."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from windthrow.checker import Result
from windthrow.cli import progress, shell
from windthrow.cluster.agent import NodeUnavailableError
from windthrow.cluster.cluster import Cluster
from windthrow.runner.batch import Batch, Observer
from windthrow.runner.cancellation import Cancellation
from windthrow.runner.setup import choose_backend
from windthrow.runner.single_run import Listeners
from windthrow.scenario.cells import Cell
from windthrow.tools.report.text import to_printable

ExtraJson = Callable[[Result], dict[str, Any]]


class Terminal(Observer):
    def __init__(self, as_json: bool, extra_json: ExtraJson = lambda result: {}, is_brief: bool = False) -> None:
        """With `is_brief`, print no summary after each run: the command prints its own."""
        self.cells: dict[str, Cell] = {}
        """The cells that have run, by id."""
        self._as_json, self._extra_json, self._is_brief = as_json, extra_json, is_brief
        self.console = Console(stderr=as_json, highlight=False, soft_wrap=True)
        self.display = progress.Display(self.console)
        self._print_lock = threading.Lock()

    def echo(self, text: str, style: str = "") -> None:
        self.console.print(Text(to_printable(text), style))

    def log_status(self, text: str) -> None:
        self.console.print(Text(text, "dim"))

    def track_run(self, cell: Cell) -> AbstractContextManager[Listeners]:
        return self.display.follow_run(cell, self._is_brief)

    def report_result(self, cell: Cell, result: Result) -> None:
        with self._print_lock:
            self.cells[cell.id] = cell
            if not self._is_brief:
                self.console.print(progress.render_result(result))
            if self._as_json:
                fields = result.model_dump(mode="json") | self._extra_json(result)
                print(json.dumps(fields), file=sys.__stdout__, flush=True)

    def inspect_cluster(self, cluster: Cluster, cancellation: Cancellation) -> None:
        with self.display.pause():
            self.echo("The nodes are as the job left them. This shell is on the head; `exit` ends them.", "bold")
            try:
                shell.attach_shell(cluster, (sys.stderr if self._as_json else sys.stdout).buffer, cancellation)
            except NodeUnavailableError:
                self.echo("There is no shell, because the head is gone.", "yellow")


class Session(Batch):
    """A batch for commands that select each run from earlier results: `hunt`, `bisect` and `replay`."""

    def __init__(self, backend: str | None, results: Path, terminal: Terminal, exact: bool) -> None:
        super().__init__(backend, results, terminal, exact)
        self.echo, self.log = terminal.echo, terminal.log_status


@contextmanager
def open_session(cell: Cell, backend: str | None, results: Path, terminal: Terminal, exact: bool) -> Iterator[Session]:
    backend = choose_backend([cell], backend)
    with terminal.display.show_live():
        yield Session(backend, results, terminal, exact)
