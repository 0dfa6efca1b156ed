"""Which training of a twin each training of a run is paired with."""

import base64

from hypothesis import given
from hypothesis import strategies as st

from windthrow.node.protocol.provenance import BUCKET_COUNT, Rows
from windthrow.node.protocol.reports import FitEnd, FitStart
from windthrow.record.attempts import Attempt, Fit, Training
from windthrow.record.matcher import pair_trainings


def make_training(digest=None, params="a", features=None, library="xgboost"):
    start = FitStart(library, params, None, None, 1, 1, round=0)
    start.data = features and Rows(base64.b64encode(bytes(2 * BUCKET_COUNT)).decode(), "", features)
    return Training([Attempt([Fit(start, end=FitEnd("returned", digest=digest))])])


def get_paired_indexes(actual, expected):
    pairs = pair_trainings(actual, expected)
    return [expected.index(pairs[training]) if training in pairs else None for training in actual]


def test_better_rule_takes_precedence_over_order():
    actual = [make_training("x"), make_training("y")]
    assert get_paired_indexes(actual, [make_training("y")]) == [None, 0]


def test_unknown_digests_and_features_are_not_equal():
    assert get_paired_indexes([make_training()], [make_training(params="b"), make_training("x")]) == [1]


def test_only_the_same_model_or_input_is_paired_twice():
    expected = [make_training("x", features=1)]
    actual = [make_training("x"), make_training("y", features=1), make_training("z", features=2)]
    assert get_paired_indexes(actual, expected) == [0, 0, None]


def test_unrelated_trainings_of_different_libraries_are_not_paired():
    assert get_paired_indexes([make_training()], [make_training(params="b", library="lightgbm")]) == [None]


@given(st.lists(st.tuples(st.sampled_from([None, "x", "y"]), st.sampled_from("ab"), st.sampled_from([None, 1, 2]))))
def test_identical_runs_are_paired_in_order(fields):
    actual, expected = ([make_training(*values) for values in fields] for _ in range(2))
    assert get_paired_indexes(actual, expected) == list(range(len(fields)))
