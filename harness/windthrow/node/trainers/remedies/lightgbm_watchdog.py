"""A watchdog for LightGBM."""

from typing import Any, List

from .round_timer import get_round_timer


class LightGBMRoundHook:
    def __init__(self, timeout: float, before_iteration: bool) -> None:
        self.timeout, self.before_iteration = timeout, before_iteration
        self.order = 1000 if before_iteration else -1000  # so that no other callback counts as part of the round

    def __call__(self, env: Any) -> None:
        timer = get_round_timer(env.model, self.timeout)
        if self.before_iteration:
            timer.start_round()
        else:
            timer.end_round()


def create_lightgbm_watchdog(timeout: float = 60) -> List[Any]:
    """Return two callbacks: one for the start of each round, and one for its end."""
    return [LightGBMRoundHook(timeout, before_iteration=True), LightGBMRoundHook(timeout, before_iteration=False)]
