"""Collects one job's events from any thread, and delivers them in order to the record and the history."""

import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from windthrow.cluster.agent import NodeUnavailableError
from windthrow.common.errors import HarnessError, WindthrowError
from windthrow.engines.services import HEAD
from windthrow.node.protocol.events import JobExit, NodeDown, Output, Status
from windthrow.node.protocol.message import Event
from windthrow.node.protocol.reports import Error
from windthrow.record.history import History
from windthrow.record.writer import Writer
from windthrow.runner.cancellation import Cancellation

Listener = Callable[[Event], None]
_TICK_SECONDS = 0.02


class RunFailedError(WindthrowError):
    """The harness failed, and the error is already in the record."""


class EventQueue:
    """Has a single consumer, so the record, the history and the scheduler see events in the same order."""

    def __init__(self, writer: Writer, listener: Listener, cancellation: Cancellation) -> None:
        self.writer = writer
        self.history = History()
        self._listener = listener
        self._cancellation = cancellation
        self._queue: queue.Queue[Event] = queue.Queue()
        self.revise_event: Callable[[Event], Event | None] = lambda event: event
        """Maps a queued event to the event to record, or to None to drop it."""

    def put(self, event: Event) -> None:
        """Enqueue `event`. This method is thread-safe."""
        if isinstance(event, Output):
            # Written synchronously, so that the disk throttles a node that floods its log, and the queue stays small.
            self.writer.add_event(self.writer.set_timestamp(event))
        else:
            self._queue.put(self.writer.set_timestamp(event))
        if isinstance(event, NodeDown) and event.node == HEAD:
            self.put(JobExit(None).set_node(HEAD))

    def record_event(self, event: Event) -> Event:
        """Record `event` ahead of the queued events. Only the consumer thread may call this."""
        return self._deliver_event(self.writer.set_timestamp(event))

    def record_status(self, text: str) -> None:
        self.record_event(Status(text))

    def take_events(self, timeout: float = _TICK_SECONDS) -> Iterator[Event]:
        """Yield the queued events, waiting up to `timeout` for the first. Raise if the run cannot continue."""
        yield from self.drain_events(timeout)
        self._cancellation.raise_if_cancelled()
        if self.writer.failure or self.history.get_first(Error):
            raise RunFailedError

    def drain_events(self, timeout: float = 0) -> Iterator[Event]:
        queued_events = self._dequeue_events(timeout)
        return (self._deliver_event(event) for item in queued_events if (event := self.revise_event(item)))

    def run_tasks(self, *tasks: Callable[[], object]) -> None:
        """Run each of `tasks` in a thread while consuming events. Raise the first exception immediately."""
        futures = [run_in_thread(task) for task in tasks]
        while True:
            results = [future.result() for future in futures if future.done()]
            list(self.take_events(0 if len(results) == len(futures) else _TICK_SECONDS))
            if len(results) == len(futures):
                return

    def _dequeue_events(self, timeout: float) -> Iterator[Event]:
        with suppress(queue.Empty):
            yield self._queue.get(timeout=timeout)
            for _ in range(self._queue.qsize()):
                yield self._queue.get_nowait()

    def _deliver_event(self, event: Event) -> Event:
        self.writer.add_event(event)
        if event.is_stored:
            self.history.add(event)
            self._listener(event)
        return event


def to_error_event(error: BaseException) -> Error:
    if isinstance(error, NodeUnavailableError):
        return Error(f"{error} ended before the job could start")
    return Error(str(error) if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}")


def run_in_thread(function: Callable[[], Any]) -> Future[Any]:
    """Run `function` in a daemon thread, so that an unresponsive node cannot block the program's exit."""
    future: Future[Any] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=resolve_future, daemon=True).start()
    return future
