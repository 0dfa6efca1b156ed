"""Tracks a run's nodes so that all are closed at its end, even one that another thread is still starting."""

import threading
from collections.abc import Callable
from typing import Protocol

from windthrow.common.errors import HarnessError


class _Closable(Protocol):
    def close(self) -> None: ...


class NodeGroup:
    def __init__(self) -> None:
        self._nodes: list[_Closable] = []
        self._starting_count = 0
        self._is_closed = False
        self._condition = threading.Condition()

    def add[N: _Closable](self, start_node: Callable[[], N]) -> N:
        with self._condition:
            if self._is_closed:
                raise HarnessError("the run has ended")
            self._starting_count += 1
        try:
            node = start_node()
            self._nodes.append(node)
            return node
        finally:
            with self._condition:
                self._starting_count -= 1
                self._condition.notify_all()

    def close(self) -> None:
        """Wait for the nodes that are starting, then close every node's stream."""
        with self._condition:
            self._is_closed = True
            self._condition.wait_for(lambda: not self._starting_count)
        for node in self._nodes:
            node.close()
