"""Kills a process or a node."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from windthrow.cluster.agent import NodeUnavailableError
from windthrow.cluster.plan import ClusterSpec
from windthrow.common.values import Duration, FieldError
from windthrow.engines.services import HEAD, S3
from windthrow.faults.base import EvidenceCheck, FaultContext, FaultMissedError, Trait
from windthrow.faults.on_processes import ProcessFault, TargetProcesses
from windthrow.node.protocol.requests import StopWatchingWrites, TearSave

_MID_SAVE_MISS_REASON = "that process neither uploaded the model nor wrote it to a file outside /tmp; omit `written`"
_SignalName = Literal["KILL", "TERM", "INT", "HUP", "QUIT", "ABRT", "SEGV"]


def _parse_signal(name: Any) -> Any:
    return name.upper().removeprefix("SIG") if isinstance(name, str) else name


class Kill(ProcessFault):
    """Kills a process or a whole node. Evidence: the target was alive, and is gone."""

    kind: Literal["kill"]
    signal: Annotated[_SignalName, BeforeValidator(_parse_signal)] = "KILL"
    """The signal to send to a process."""
    grace: Duration | None = None
    """Sends TERM first, and kills after this delay, like a spot termination notice."""
    replace_after: Duration | None = None
    """For a node: the delay after which a replacement joins, with the same name and a new address."""

    static_traits = frozenset({Trait.ENDS_PROCESSES, Trait.INTERRUPTS_SAVE})
    miss_reason = "it was still alive when the attempt or the job ended"

    def evaluate_traits(self) -> dict[Trait, bool]:
        is_immediate = self.signal == "KILL" and not self.grace
        return super().evaluate_traits() | {
            Trait.ENDS_JOB: self.targets_driver and is_immediate,
            Trait.REMOVES_HEAD: self.targets_node and self.node == HEAD and self.replace_after is None,
            Trait.DETECTED_IMMEDIATELY: self.rank is not None and is_immediate,
            Trait.REACHES_ANY_PROCESS: self.targets_node and bool(self.grace),
        }

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        super().check_cluster(cluster_spec)
        if self.replace_after is not None and not self.targets_node:
            raise FieldError("only a whole node can be replaced: set `node` or `node_of_rank`", "replace_after")
        if self.signal != "KILL" and self.targets_node:
            raise FieldError("`signal` does not apply to a node; `grace` sends its processes TERM first", "signal")
        if self.at.trigger.written_fraction is not None and (self.targets_node or self.grace or self.signal != "KILL"):
            raise FieldError("`written` kills the writer at once: omit `node`, `grace` and `signal`", "at", "written")

    def get_miss_reason(self) -> str:
        return self.miss_reason if self.at.trigger.written_fraction is None else _MID_SAVE_MISS_REASON

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        if (fraction := self.at.trigger.written_fraction) is not None:
            with _kill_writer(context, self.find_targets(context), fraction) as poll_evidence:
                yield poll_evidence
            return
        if self.targets_node:
            yield self._kill_node(context)
            return
        targets = self.signal_targets(context, "TERM" if self.grace else self.signal)
        if self.grace:
            context.call_later(self.grace, lambda: targets.send_signal(self.signal))
        yield lambda: f"{targets.description} was alive and is gone" if set(targets.read_states()) == {"gone"} else None

    def _kill_node(self, context: FaultContext) -> EvidenceCheck:
        targets = self.signal_targets(context, "TERM") if self.grace else self.find_targets(context)
        name, node_lost = targets.agent.name, threading.Event()

        def terminate_node() -> None:
            with suppress(NodeUnavailableError):
                # The node may have ended within `grace`, and its replacement received no notice.
                if context.cluster.get_agent(name) is not targets.agent:
                    return
                context.cluster.kill_node(name)
                node_lost.set()
                if self.replace_after is not None:
                    context.call_later(self.replace_after, lambda: context.cluster.replace_node(name))

        if self.grace:
            context.call_later(self.grace, terminate_node)
        else:
            terminate_node()

        def poll_evidence() -> str | None:
            is_gone = node_lost.is_set() or set(targets.read_states()) == {"gone"}
            return f"{targets.description} was alive and is gone" if is_gone else None

        return poll_evidence


@contextmanager
def _kill_writer(context: FaultContext, target: TargetProcesses, fraction: float) -> Iterator[EvidenceCheck]:
    """Kill `target` in the middle of a save. `node/write_watch/torn_save.py` chooses the instant."""
    cluster, writer, agent = context.cluster, context.progress.process, target.agent
    assert writer
    if agent.name != writer.node or writer.pid not in target.pids:
        writer_name = f"process {writer.pid} on {writer.node}"
        raise FaultMissedError(f"that save was made by {writer_name}, not by {target.description}; omit the target")
    s3 = next((server.node.address for server in cluster.get_agents([S3])), None)
    request = TearSave(context.name, writer.pid, fraction, context.progress.model_size, cluster.engine.log_patterns, s3)

    def stop_tracing() -> None:
        with suppress(NodeUnavailableError):
            agent.call(StopWatchingWrites(context.name))

    def poll_evidence() -> str | None:
        with suppress(NodeUnavailableError):
            if evidence := agent.call(request):
                stop_tracing()
                return f"{target.description} {evidence}"
        return None

    agent.call(request)
    yield poll_evidence
    stop_tracing()
