"""The one loop that executes runs in parallel, for every command."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice

from windthrow.runner.cancellation import POLL_INTERVAL, Cancellation, StopReason


@dataclass(frozen=True)
class Task[T]:
    run: Callable[[], T]
    """Is called in a worker thread, and must return soon after the executor's `cancellation` is cancelled."""
    on_result: Callable[[T], None]
    """Is called in the thread that reads the stream of tasks, so the two can share state without a lock."""
    slot: threading.Event = field(default_factory=threading.Event)
    """Is set once the task counts toward `parallelism`. Only a prefetched task starts before that."""


@dataclass(frozen=True)
class Executor:
    parallelism: int
    cancellation: Cancellation
    """Holds the deadline. Once it is cancelled, no further task starts."""
    throttle: Callable[[int, int, float], bool] = lambda *_: True
    """Whether a task may start, given the running count, the finished count and the seconds since the last start."""
    prefetch: bool = False
    """Start one task beyond `parallelism`. It may prepare, and must then wait for its `slot`."""

    def run[T](self, tasks: Iterable[Task[T] | None], on_poll: Callable[[], None] = lambda: None) -> None:
        """Read `tasks` only as capacity is free; None means that no task is ready. Return once nothing is running.

        A task's exception is raised once all earlier tasks have delivered their results. On any exception, Ctrl-C
        included, the running tasks are cancelled and awaited.
        """
        stream, running, max_running = iter(tasks), dict[Future[T], Task[T]](), self.parallelism + self.prefetch
        finished_count, start_time = 0, time.monotonic()
        with ThreadPoolExecutor(max_running) as pool:
            try:
                while True:
                    for admitted_task in islice(running.values(), self.parallelism):
                        admitted_task.slot.set()
                    can_start = len(running) < max_running and not self.cancellation.reason
                    can_start = can_start and self.throttle(len(running), finished_count, time.monotonic() - start_time)
                    if can_start and (task := next(stream, None)):
                        if len(running) < self.parallelism:
                            task.slot.set()
                        running[pool.submit(task.run)], start_time = task, time.monotonic()
                        continue
                    if not running:
                        return
                    on_poll()
                    wait([future for future in running if not _has_failed(future)], POLL_INTERVAL, FIRST_COMPLETED)
                    for future in [future for future in running if future.done()]:
                        if not _has_failed(future) or future is next(iter(running)):
                            running.pop(future).on_result(future.result())
                            finished_count += 1
            except BaseException as error:
                self.cancellation.cancel(StopReason.from_exception(error))
                raise


def _has_failed[T](future: Future[T]) -> bool:
    return future.done() and future.exception() is not None
