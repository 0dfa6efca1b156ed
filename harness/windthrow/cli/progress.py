"""Shows the progress of runs, as a live display in a terminal or plain lines in a pipe, and their verdicts."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from windthrow.checker import Result
from windthrow.checker.analysis.causes import describe_exit
from windthrow.faults.base import Fault
from windthrow.node.protocol import events
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import Error, FitEnd, FitStart, Round
from windthrow.runner.single_run import Listeners
from windthrow.scenario.cells import Cell
from windthrow.tools.report.text import to_printable


def render_result(result: Result) -> Text:
    path = result.dir
    color = "green" if result.as_expected else "red" if result.verdict.is_conclusive else "yellow"
    expectation = "as expected" if result.as_expected else "NOT as expected: " + "; ".join(result.unmet)
    rows = [("reason", result.reason)]
    for fault in result.faults:
        rows.append(("fault", f"{fault.description}: {'landed' if fault.landed else 'did not land'}: {fault.evidence}"))
    rows += [("evidence", line) for line in result.evidence]
    rows.append(("record", str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)))
    text = Text.assemble((result.cell, "bold"), ": ", (result.verdict, f"bold {color}"))
    text.append(f" ({to_printable(expectation)})\n", color)
    for label, line in rows:
        text.append(f"  {label:<9}", "dim").append(f"{to_printable(line)}\n")
    return text


def describe_event(event: Event, faults: Sequence[Fault]) -> str | None:
    """Return a line that describes `event`, or None if it is not shown."""
    match event:
        case events.Status():
            return event.text
        case events.NodeReady():
            return f"{event.node} has joined"
        case events.NodeDown():
            return f"{event.node} is gone"
        case events.OperatorEvent():
            return f"KubeRay: {'the RayJob is ' if event.reason == 'State' else ''}{event.text.partition(';')[0]}"
        case events.OutOfMemory():
            return f"{event.node} is out of memory"
        case events.NodeDiskFull():
            return f"/dev/shm on {event.node} is nearly full"
        case events.FaultFired():
            return f"fault {event.fault + 1} fired: {faults[event.fault]}"
        case events.FaultConfirmed():
            return f"fault {event.fault + 1} landed: {event.text}"
        case events.FaultMissed():
            return f"fault {event.fault + 1} missed: {event.text}"
        case events.FaultWithdrawn():
            return f"fault {event.fault + 1} withdrawn"
        case FitStart(group=str(), round=int()):
            return f"rank {event.rank} of {event.world} on {event.node} starts at round {event.round}"
        case FitEnd(how="raised"):
            return f"a fit on {event.node} raised {event.error.partition(chr(10))[0][:200]}"
        case FitEnd(how="gone"):
            return f"a fit on {event.node} is gone"
        case events.JobExit():
            return describe_exit(event) if event.status is None else f"the job ended with status {event.status}"
        case events.JobFailed():
            return f"{describe_exit(event)}, and may be run again"
        case events.Stall():
            return "no progress"
        case events.DetectionPending():
            return f"the job or its engine can take {event.seconds:.0f}s to notice fault {event.fault + 1}"
        case events.Timeout():
            return "it cannot end within `limits.total`"
        case events.VerifyTimeout():
            return "`verify` timed out"
        case Error():
            return f"error: {event.message}"
    return None


@dataclass
class _Bar:
    name: str
    node: str
    completed_rounds: int
    total_rounds: int
    end_reason: str = ""


class _RunView:
    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.start_time = time.monotonic()
        self.spinner = Spinner("dots")
        self.status = self.twin = ""
        self.bars: dict[str, _Bar] = {}
        self.states = ["waiting"] * len(cell.spec.faults)

    def on_event(self, event: Event) -> None:
        match event:
            case events.Status():
                self.status = event.text
            case FitStart(round=int(first_round)):
                name = f"rank {event.rank}" if event.group else "local fit"
                self.bars = {fit: bar for fit, bar in self.bars.items() if bar.name != name}
                self.bars[event.fit] = _Bar(name, event.node, first_round, first_round + event.planned)
            case Round() if event.fit in self.bars:
                self.bars[event.fit].completed_rounds = event.round + 1
            case FitEnd() if event.fit in self.bars:
                self.bars[event.fit].end_reason = event.how
            case events.FaultFired() | events.FaultConfirmed() | events.FaultMissed():
                self.states[event.fault] = event.kind.removeprefix("fault_")

    def on_twin_event(self, event: Event) -> None:
        if isinstance(event, events.Status | Round):
            self.twin = f"round {event.round}" if isinstance(event, Round) else event.text

    def render(self) -> RenderableType:
        elapsed_seconds = time.monotonic() - self.start_time
        self.spinner.text = Text.assemble((self.cell.id, "bold"), f"  {self.status}  {elapsed_seconds:.0f}s")
        bars = Table.grid(padding=(0, 2))
        for bar in sorted(self.bars.values(), key=lambda bar: bar.name):
            progress_bar = ProgressBar(bar.total_rounds, bar.completed_rounds, width=30)
            label = f"{bar.completed_rounds}/{bar.total_rounds}"
            if bar.completed_rounds > bar.total_rounds:  # a hand-written training loop has no planned round count
                label = str(bar.completed_rounds)
            bars.add_row(f"  {bar.name}", bar.node, progress_bar, label, bar.end_reason)
        faults = [Text(f"  {fault}: {state}") for fault, state in zip(self.cell.spec.faults, self.states, strict=True)]
        return Group(self.spinner, bars, *faults, *([Text(f"  twin: {self.twin}", "dim")] if self.twin else []))


class Display:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._views: list[_RunView] = []
        self.footer = ""
        self._lock = threading.Lock()
        self._live = Live(console=console, get_renderable=self._render, transient=True, refresh_per_second=6)

    @contextmanager
    def show_live(self) -> Iterator[None]:
        if self._console.is_terminal:
            self._live.start()
        try:
            yield
        finally:
            self._live.stop()

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Stop the live display while something else, such as a shell, uses the terminal."""
        self._live.stop()
        yield
        if self._console.is_terminal:
            self._live.start()

    @contextmanager
    def follow_run(self, cell: Cell, is_brief: bool) -> Iterator[Listeners]:
        view = _RunView(cell)

        def on_event(event: Event, is_twin: bool = False) -> None:
            if self._console.is_terminal:
                with self._lock:
                    (view.on_twin_event if is_twin else view.on_event)(event)
                return
            is_shown = not is_brief and (not is_twin or isinstance(event, events.Status))
            if is_shown and (line := describe_event(event, cell.spec.faults)):
                prefix = f"[{cell.id} {time.monotonic() - view.start_time:5.1f}s] {'twin: ' if is_twin else ''}"
                self._console.print(Text(prefix + line, "dim"))

        self._views.append(view)
        try:
            yield Listeners(on_event, lambda event: on_event(event, is_twin=True))
        finally:
            with self._lock:
                self._views.remove(view)

    def _render(self) -> RenderableType:
        with self._lock:
            footer = [Text(self.footer, "bold")] if self.footer else []
            return Group(*(view.render() for view in self._views), *footer)
