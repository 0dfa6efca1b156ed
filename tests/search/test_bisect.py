import itertools
import math
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.matrix.results_files import parse_state
from windthrow.tools.search.bisect import Bisection, InconclusiveError, InstallationError

GOOD, BAD, ERROR = parse_state("recovered"), parse_state("failed: no"), parse_state("error")


def bisect_releases(*releases):
    """Bisect `releases`. Each is the cycle of states that its runs return, or None if it cannot be installed."""
    cycles, shown_releases = [states and itertools.cycle(states) for states in releases], []

    def run_release(release, run_count):
        if not cycles[int(release)]:
            raise InstallationError("no wheel")
        return list(itertools.islice(cycles[int(release)], run_count))

    names = [str(number) for number in range(len(releases))]
    return Bisection(
        names, run_release, lambda step, note: shown_releases.append(step.release)
    ).find_boundary(), shown_releases


@given(st.integers(1, 40), st.integers(1, 40))
def test_ends_are_checked_before_the_binary_search(good_count, bad_count):
    boundary, shown_releases = bisect_releases(*[[GOOD]] * good_count, *[[BAD]] * bad_count)
    assert (int(boundary.good.release), boundary.skipped_steps, int(boundary.bad.release)) == (
        good_count - 1,
        [],
        good_count,
    )
    assert shown_releases[:2] == ["0", str(good_count + bad_count - 1)]
    assert len(shown_releases) <= 2 + math.ceil(math.log2(good_count + bad_count))


@given(*(st.lists(st.sampled_from([[outcome], None, [ERROR]]), max_size=8) for outcome in (GOOD, BAD)))
def test_skipped_releases_are_reported_as_suspects(older_releases, newer_releases):
    releases = [[GOOD], *older_releases, *newer_releases, [BAD]]
    boundary, _ = bisect_releases(*releases)
    last_good_index = max(number for number, states in enumerate(releases) if states == [GOOD])
    suspects = [int(step.release) for step in (boundary.good, *boundary.skipped_steps, boundary.bad)]
    assert suspects == list(range(last_good_index, releases.index([BAD]) + 1))


def test_flaky_failure_raises_the_run_count_of_good_releases():
    boundary, _ = bisect_releases([GOOD], [GOOD], [GOOD, GOOD, GOOD, BAD], [BAD, GOOD], [BAD])
    assert boundary.bad.release == "2"
    assert Counter(boundary.good.states)[GOOD] > 4


def test_flaky_failure_raises_the_run_count_of_the_good_end():
    with pytest.raises(InconclusiveError, match="is flaky"):
        bisect_releases([GOOD, GOOD, BAD], [GOOD, BAD])


def test_one_failure_marks_a_release_bad_despite_later_errors():
    assert bisect_releases([GOOD], [BAD, ERROR, ERROR, ERROR], [BAD])[0].bad.release == "1"


@pytest.mark.parametrize(
    ("good_end", "bad_end", "message"),
    [([GOOD], [GOOD], "both ends are recovered"), ([GOOD, BAD], [BAD], "is flaky"), ([GOOD], None, "no wheel")],
)
def test_invalid_ends_are_inconclusive(good_end, bad_end, message):
    with pytest.raises(InconclusiveError, match=message):
        bisect_releases(good_end, [GOOD], bad_end)
