"""The actions that the scheduler requests from the driver. Each names the event that answers it."""

from collections.abc import Mapping
from dataclasses import dataclass

from windthrow.faults.base import Process, Progress
from windthrow.node.protocol.events import WaitStarted
from windthrow.node.protocol.message import Event


@dataclass(frozen=True)
class InjectFault:
    """Answered by `FaultInjected` or `FaultMissed`. For a fault with `once`, the driver first reports `FaultFired`."""

    fault: int
    ranks: Mapping[int, Process]
    progress: Progress


@dataclass(frozen=True)
class PollFault:
    """Answered by `FaultConfirmed` or `EvidencePending`."""

    fault: int


@dataclass(frozen=True)
class WithdrawFault:
    """Answered by `FaultWithdrawn`."""

    fault: int


@dataclass(frozen=True)
class OpenGate:
    """Releases a blocked probe. It has no answer."""

    node: str
    gate: int


@dataclass(frozen=True)
class TakeStallSample:
    """Answered by `StallSample`."""

    is_excused: bool
    remaining_seconds: float
    is_link_slowed: bool = False


@dataclass(frozen=True)
class SkipWaitWhenIdle:
    """Answered by `WaitSkipped` only if all nodes become idle before `wait` ends."""

    wait: WaitStarted


@dataclass(frozen=True)
class StopEngine:
    """Kills the remaining processes of the job's failed run. Answered by `EngineStopped`."""


@dataclass(frozen=True)
class StartEngine:
    """Answered by `EngineStarted`."""

    has_active_faults: bool
    """An active fault may prevent a worker from joining."""


@dataclass(frozen=True)
class StartJob:
    """Answered by `JobStart`, ahead of any queued event."""


@dataclass(frozen=True)
class RecordEvent:
    """Records `event` ahead of the queued events, and applies it immediately."""

    event: Event


RetryAction = StopEngine | StartEngine | StartJob
FaultAction = InjectFault | PollFault | WithdrawFault
Action = FaultAction | OpenGate | TakeStallSample | SkipWaitWhenIdle | RetryAction | RecordEvent
