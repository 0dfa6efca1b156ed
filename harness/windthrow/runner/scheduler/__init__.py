"""The scheduler decides when to hold ranks, fire faults, poll for evidence, and abort a job.

It is a pure state machine: `apply_event` maps a state and an event to the next state and a list of actions. It reads no
clock and calls no node; `runner.driver` executes the actions, and feeds their outcomes back as events.

`step.py` orders the stages. `holds.py` blocks and releases ranks, `firing.py` fires faults, `evidence.py` tracks each
fault until its withdrawal, `retries.py` reruns a failed job, and `clock.py` aborts a job.
"""

from windthrow.runner.scheduler.retries import revise_event
from windthrow.runner.scheduler.state import State, get_gates_and_texts
from windthrow.runner.scheduler.step import apply_event

__all__ = ["State", "apply_event", "get_gates_and_texts", "revise_event"]
