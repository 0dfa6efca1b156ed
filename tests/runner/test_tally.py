import pytest

from windthrow.checker import Judgement
from windthrow.runner.tally import Tally, combine_statuses


def make_tally(verdicts, min_expected=None):
    judgements = [
        Judgement(verdict=verdict, reason="", as_expected=verdict == "recovered") for verdict in verdicts.split()
    ]
    return Tally("a/b", judgements, min_expected)


@pytest.mark.parametrize(
    ("verdicts", "min_expected", "expected"),
    [
        ("recovered recovered", None, 0),
        ("recovered hung", None, 1),
        ("recovered error", None, 3),
        ("inconclusive hung", None, 1),
        ("recovered hung recovered", 2, 0),
        ("recovered hung hung", 2, 1),
        ("recovered hung error", 2, 3),
        ("recovered", 5, 0),
        ("hung", 5, 1),
    ],
)
def test_status_aggregates_repeats(verdicts, min_expected, expected):
    assert make_tally(verdicts, min_expected).status == expected


def test_tally_counts_each_verdict():
    assert str(make_tally("recovered hung recovered", 2)) == "a/b: 2 recovered, 1 hung; 2 of 3 as expected (needs 2)"


def test_unexpected_verdict_takes_precedence_over_no_answer():
    assert [combine_statuses(statuses) for statuses in ([0, 0], [0, 3], [3, 1], [1, 2])] == [0, 3, 1, 2]
