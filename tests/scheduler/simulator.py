"""Simulates the driver and the cluster on a virtual clock, so that a run takes milliseconds."""

import copy
import dataclasses
import heapq
import itertools
import math

from windthrow.node.protocol import events
from windthrow.node.protocol.reports import Arrive, Connect, FitEnd, FitStart, Loaded, Round, Saving
from windthrow.record.history import History
from windthrow.runner import scheduler
from windthrow.runner.scheduler import actions
from windthrow.scenario.spec import Spec

TICK_SECONDS = 0.5


class Simulator:
    """Ranks are generators that yield reports, or seconds to sleep. A rank that is held at a gate is not resumed."""

    def __init__(
        self,
        faults,
        get_delay=lambda action: 0.01,
        has_evidence=lambda index: True,
        can_inject=lambda index: True,
        retries=0,
        on_retry=lambda simulator: None,
        has_operator=False,
        **limits,
    ):
        """`on_retry` is called at the start of each retry of the job."""
        self.on_retry = on_retry
        scenario = {
            "workload": {"script": "job.py", "retries": retries},
            "cluster": {"workers": 4},
            "faults": faults,
            "limits": limits,
        }
        self.scenario, self.spec = scenario, Spec.model_validate(scenario)
        self.get_delay, self.has_evidence, self.can_inject = get_delay, has_evidence, can_inject
        self.now, self.history = 1.0, History()
        retries = math.inf if has_operator else retries
        self.state = scheduler.State(self.spec.faults, self.spec.limits, self.now)
        self.state.retries_left, self.state.retry_needs_head = retries, not has_operator
        self.gates, _ = scheduler.get_gates_and_texts(self.spec.faults)
        self.log = []
        """Each event and action, with its time."""
        self.held_ranks = {}
        """The hold's start time and the rank, by gate."""
        self.sleeps = []
        """Pairs of a start time and a `Sleep`."""
        self.max_hold_seconds = 0
        self._counter, self._event_heap, self._busy_faults = itertools.count(1), [], set()
        self.feed_event(events.JobStart(1).set_node("head"))
        self.schedule_item(0, events.TwinTiming())

    def schedule_item(self, seconds, item):
        """Schedule `item`, an event or a rank, after `seconds`."""
        heapq.heappush(self._event_heap, (self.now + seconds, next(self._counter), item))
        return self

    def add_attempt(
        self,
        start_delay=0,
        first_round=0,
        round_count=6,
        rank_count=2,
        lag_seconds=0.0,
        death_round=None,
        hang_round=None,
        group=None,
        save_rounds=(),
    ):
        """Schedule an attempt. Its last rank trails by `lag_seconds`, and is the one that dies or hangs.

        `rank_count=0` gives a single-process fit.
        """
        group = group or (f"group{next(self._counter)}" if rank_count else None)
        rank_count = rank_count or 1

        def simulate_rank(rank, fit_id, is_last):
            def tag_report(report):
                report.fit, report.pid = fit_id, 100 + rank
                return report.set_node(f"worker-{rank}")

            if group:
                yield tag_report(Connect("lightgbm", group, rank, rank_count, port=5000 + rank))
            yield tag_report(
                FitStart("lightgbm", "a", group, rank, rank_count, 1, first_round, round_count - first_round, 10)
            )
            if Loaded.kind in self.gates.kinds:
                yield tag_report(Loaded())
            for round_index in range(first_round, round_count):
                yield 0.1 + lag_seconds * is_last
                if round_index == hang_round and is_last:
                    return
                if round_index == death_round:
                    yield tag_report(FitEnd("gone" if is_last else "raised"))
                    return
                if round_index in self.gates.rounds:
                    yield tag_report(Arrive(round_index))
                yield tag_report(Round(round_index))
                if rank == 0 and round_index in save_rounds:
                    yield tag_report(Saving())
            yield tag_report(FitEnd("returned", digest="model"))

        for rank in range(rank_count):
            self.schedule_item(start_delay, simulate_rank(rank, f"fit{next(self._counter)}", rank == rank_count - 1))
        return self

    def run(self, timeout=3000):
        self.schedule_item(TICK_SECONDS, events.Tick())
        while not self.state.is_finished:
            self.now, _, item = heapq.heappop(self._event_heap)
            assert self.now < timeout, "the scheduler did not finish before the timeout"
            if isinstance(item, events.Tick):
                self.schedule_item(TICK_SECONDS if self.now < 30 else 5, events.Tick())
            if isinstance(item, events.FaultEvent):
                self._busy_faults.discard(item.fault)
            self.feed_event(item) if isinstance(item, events.Event) else self._resume_rank(item)
        return self

    def get_times(self, kind, **fields):
        """Return the time of each event or action of class `kind` that has `fields`."""
        return [time for time, entry in self.log if isinstance(entry, kind) and fields.items() <= vars(entry).items()]

    def feed_event(self, event):
        if revised_event := scheduler.revise_event(self.state, event):
            self._record_event(revised_event)

    def _record_event(self, event):
        self.log.append((self.now, event.set_time(self.now)))
        if event.is_stored:
            self.history.add(event)
        old_state, snapshot = self.state, vars(self.state.copy())
        self.state, next_actions = scheduler.apply_event(old_state, self.history, event, self.now)
        assert vars(old_state) == snapshot, "apply_event mutated its input state"
        for action in next_actions:
            self.log.append((self.now, action))
            self._execute_action(action)

    def _resume_rank(self, rank):
        step = next(rank, None)
        if isinstance(step, float):
            self.schedule_item(step, rank)
        elif step and step.is_blocking and step.kind in self.gates.kinds and getattr(step, "how", "") != "gone":
            step.gate = next(self._counter)
            self.held_ranks[step.gate] = self.now, rank
            self.feed_event(step)
        elif step:
            self.feed_event(step)
            self.schedule_item(0, rank)

    def _execute_action(self, action):
        match action:
            case actions.RecordEvent(event):
                self._record_event(copy.copy(event))
            case actions.OpenGate(gate=gate):
                start_time, rank = self.held_ranks.pop(gate)
                self.max_hold_seconds = max(self.max_hold_seconds, self.now - start_time)
                self.schedule_item(0, rank)
            case actions.TakeStallSample(is_excused, remaining_seconds):
                last_sample_time = max(self.get_times(events.StallSample)[-1:], default=1)
                self.schedule_item(
                    0.01,
                    events.StallSample(
                        self.now + 0.01 - last_sample_time,
                        excused=is_excused,
                        time_left=remaining_seconds,
                        sleeps=self._get_current_sleeps(),
                    ),
                )
            case actions.InjectFault(index):
                self._schedule_reply(
                    action, events.FaultInjected(index) if self.can_inject(index) else events.FaultMissed(index, "no")
                )
            case actions.PollFault(index):
                self._schedule_reply(
                    action,
                    events.FaultConfirmed(index, "yes") if self.has_evidence(index) else events.EvidencePending(index),
                )
            case actions.WithdrawFault(index):
                self._schedule_reply(action, events.FaultWithdrawn(index))
            case actions.StopEngine():
                self.held_ranks.clear()
                self._event_heap = [entry for entry in self._event_heap if isinstance(entry[2], events.Event)]
                heapq.heapify(self._event_heap)
                self.schedule_item(self.get_delay(action), events.EngineStopped())
            case actions.StartEngine():
                self.schedule_item(self.get_delay(action), events.EngineStarted())
            case actions.StartJob():
                self.feed_event(events.JobStart(1).set_node("head"))
                self.on_retry(self)

    def _get_current_sleeps(self):
        sleep_ages = [(self.now - start_time, sleep) for start_time, sleep in self.sleeps]
        return [dataclasses.replace(sleep, slept=age) for age, sleep in sleep_ages if 0 <= age < sleep.seconds]

    def _schedule_reply(self, action, event):
        assert action.fault not in self._busy_faults, "two actions are outstanding for one fault"
        self._busy_faults.add(action.fault)
        self.schedule_item(self.get_delay(action), event)
