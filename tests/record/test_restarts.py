"""Grouping of attempts into trainings: one test for each rule in `record.grouping`."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.record_builder import RecordBuilder
from windthrow.record.reader import Record

# Ordered by the first rule that each matches, as the restart of an attempt with parameters `a` that broke at round 10
# of 30.
CANDIDATES = [
    {"first": 5, "planned": 25},
    {"first": 5, "planned": 30},
    {},
    {"rows": 400},
    {"planned": 20},
    {"first": 5, "planned": 20, "params": "b"},
    {"params": "b"},
    {"first": 5, "planned": 25, "local": True},
]


def get_attempt_groups(builder):
    history = Record(builder.exit_job().writer.directory).history
    return [[history.attempts.index(attempt) for attempt in training.attempts] for training in history.trainings]


@pytest.mark.parametrize("candidate", CANDIDATES)
def test_each_rule_links_restart_to_broken_attempt(tmp_path, candidate):
    assert get_attempt_groups(RecordBuilder(tmp_path).add_failed_attempt().add_training(**candidate)) == [[0, 1]]


@pytest.mark.parametrize(("preferred", "fallback"), list(itertools.pairwise(CANDIDATES)))
def test_rule_priority_takes_precedence_over_start_time(tmp_path, preferred, fallback):
    assert get_attempt_groups(
        RecordBuilder(tmp_path).add_failed_attempt().add_training(**fallback).add_training(**preferred)
    ) == [[0, 2], [1]]


def test_earliest_attempt_wins_within_a_rule(tmp_path):
    assert get_attempt_groups(RecordBuilder(tmp_path).add_failed_attempt().add_training().add_training()) == [
        [0, 1],
        [2],
    ]


@pytest.mark.parametrize(
    "candidate",
    [
        {"library": "xgboost"},
        {"params": "b", "planned": 20},
        {"params": "b", "first": 11, "planned": 9},
        {"local": True},
    ],
)
def test_unmatched_attempt_starts_new_training(tmp_path, candidate):
    assert get_attempt_groups(RecordBuilder(tmp_path).add_failed_attempt().add_training(**candidate)) == [[0], [1]]


def test_distributed_attempt_does_not_restart_local_fit(tmp_path):
    assert get_attempt_groups(RecordBuilder(tmp_path).add_failed_attempt(local=True).add_training(5, 25)) == [[0], [1]]


def test_restart_with_new_params_from_round_0_requires_fault(tmp_path):
    assert get_attempt_groups(RecordBuilder(tmp_path).add_failed_attempt(fault=None).add_training(params="b")) == [
        [0],
        [1],
    ]


def test_restart_search_stops_at_similar_broken_attempt(tmp_path):
    assert get_attempt_groups(
        RecordBuilder(tmp_path).add_failed_attempt().add_failed_attempt(at=7).add_training(5, 25)
    ) == [[0, 1, 2]]


def test_early_return_is_restarted_only_by_a_continuation(tmp_path):
    assert get_attempt_groups(RecordBuilder(tmp_path).add_training(stop=10).add_training().add_training(10, 20)) == [
        [0, 2],
        [1],
    ]


@given(st.integers(0, 10**9))
def test_attempts_are_partitioned_and_only_unfinished_ones_restart(tmp_path_factory, seed):
    rng, builder = random.Random(seed), RecordBuilder(tmp_path_factory.mktemp("story"))
    finished_flags = []
    for _ in range(rng.randint(1, 8)):
        start = {"first": rng.choice([0, 0, 2]), "planned": rng.choice([4, 6]), "params": rng.choice("ab")}
        finished_flags.append(rng.random() < 0.5)
        builder.add_training(**start) if finished_flags[-1] else builder.add_failed_attempt(at=3, **start)
    trainings = get_attempt_groups(builder)
    assert sorted(itertools.chain(*trainings)) == list(range(len(finished_flags)))
    assert all(group == sorted(group) and not any(finished_flags[index] for index in group[:-1]) for group in trainings)
