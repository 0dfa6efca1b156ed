"""The library-independent part of the watchdog."""

import faulthandler
import os
import sys
import threading
import time
import traceback
import weakref
from typing import Any, List, Optional


class RoundTimer(threading.Thread):
    """Exits the process when a round takes over `timeout` seconds and ten times as long as the round before.

    The first two rounds have no limit: they include the waits for other ranks' data and first callbacks.
    """

    def __init__(self, booster: Any, timeout: float) -> None:
        super().__init__(name="round-timer", daemon=True)
        self.get_booster, self.timeout = weakref.ref(booster), timeout
        self.training_thread_id = threading.get_ident()
        self.round_start: Optional[float] = None
        self.round_limit, self.completed_rounds = float("inf"), 0

    def start_round(self) -> None:
        self.round_start = time.monotonic()

    def end_round(self) -> None:
        round_start, self.round_start = self.round_start, None
        self.completed_rounds += 1
        if round_start is not None and self.completed_rounds >= 2:
            self.round_limit = max(self.timeout, 10 * (time.monotonic() - round_start))

    def get_remaining_seconds(self) -> float:
        round_start = self.round_start
        return float("inf") if round_start is None else round_start + self.round_limit - time.monotonic()

    def is_training(self) -> bool:
        """No callback runs after a round raises, so look for the training call on its thread's stack."""
        booster, innermost = self.get_booster(), sys._current_frames().get(self.training_thread_id)
        return bool(booster is not None and innermost) and any(
            frame.f_globals.get("__name__") in ("xgboost.training", "lightgbm.engine")
            and any(value is booster for value in list(frame.f_locals.values()))
            for frame, _ in traceback.walk_stack(innermost)
        )

    def run(self) -> None:
        while self.is_training():
            # A restart may run in the same process as the stuck training that it replaces.
            remaining = [timer.get_remaining_seconds() for timer in list_round_timers() if timer.is_training()]
            if remaining and max(remaining) < 0:
                os.write(2, f"watchdog: a round exceeded {self.round_limit:.0f} s; exiting\n".encode())
                faulthandler.dump_traceback(2)
                os._exit(1)
            time.sleep(min(max([0.1, *remaining]), self.timeout))


def list_round_timers() -> List[Any]:
    return [thread for thread in threading.enumerate() if thread.name == "round-timer" and thread.is_alive()]


def get_round_timer(booster: Any, timeout: float) -> Any:
    """Return the timer of `booster`, starting it if needed. Callbacks hold no timer, so they stay picklable."""
    timer = next((timer for timer in list_round_timers() if timer.get_booster() is booster), None)
    if timer is None:
        timer = RoundTimer(booster, timeout)
        timer.start()
    return timer
