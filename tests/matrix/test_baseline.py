import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.matrix.results_files import PACKAGES, make_cell, make_entry, make_result, make_shard
from windthrow.checker import Code
from windthrow.common.errors import InputError
from windthrow.tools.matrix import baseline, merge
from windthrow.tools.matrix.accept import update_baselines
from windthrow.tools.matrix.results_file import CellResult
from windthrow.tools.matrix.state import State

STATES = st.builds(
    State,
    verdict=st.sampled_from(["passed", "failed", "hung"]),
    code=st.none() | st.sampled_from(Code),
    signature=st.text(),
    unmet=st.booleans(),
)
ENTRIES = st.builds(
    baseline.Entry,
    states=st.lists(STATES, min_size=1, max_size=3),
    note=st.text(),
    stack=st.sampled_from(["a", "b + ray==2"]),
    packages=st.dictionaries(st.sampled_from(["ray", "a.b"]), st.sampled_from(["1", "2"])),
)
VALID_BASELINE = 'format = 2\n\n[cells."s/a"]\nverdict = "passed"\n\n[cells."s/b[x.y=1]"]\nverdict = "failed"\n'


@pytest.fixture
def file(tmp_path):
    return tmp_path / "baseline.toml"


def accept_shards(file, *results_files, only=(), issue=""):
    return update_baselines(merge.StoredResults(merge.group_shards(results_files), {}), file, only, issue)


@given(entries=st.dictionaries(st.text(), ENTRIES, max_size=4))
def test_baseline_round_trips(entries, tmp_path_factory):
    file = tmp_path_factory.getbasetemp() / "round-trip.toml"
    baseline.write_baseline(file, entries)
    assert baseline.read_baseline(file) == entries


def test_bom_and_crlf_are_accepted(file):
    file.write_bytes(b"\xef\xbb\xbf" + VALID_BASELINE.replace("\n", "\r\n").encode())
    assert list(baseline.read_baseline(file)) == ["s/a", "s/b[x.y=1]"]


@pytest.mark.parametrize(
    ("old", "new", "line", "expected"),
    [
        ('"failed"', '"faild"', 7, "did you mean 'failed'"),
        ('verdict = "failed"', 'verdcit = "failed"', 7, "did you mean 'verdict'"),
        ('"failed"', '"failed"\ncode = "rank_kiled"', 8, "unknown code 'rank_kiled'; did you mean 'rank_killed'"),
        ('"failed"', '"inconclusive"', 7, "say nothing of the code"),
        ('"failed"', '"failed"\nstack = "x"', 8, "unknown stack"),
        ('"failed"', '"failed"\nseconds = "long"', 8, "valid integer"),
        ('verdict = "failed"', "", 6, "missing"),
        ('verdict = "passed"', "<<<<<<< HEAD", 4, "not valid TOML"),
        ("format = 2", "format = 3\nnovel = 1", 1, "a newer windthrow"),
        ("format = 2", "", 1, "format: this key is missing"),
    ],
)
def test_invalid_baseline_reports_line_and_is_not_overwritten(file, old, new, line, expected):
    file.write_text(VALID_BASELINE.replace(old, new))
    with pytest.raises(InputError, match=f"baseline.toml:{line}: .*{expected}"):
        accept_shards(file, make_shard([make_cell("s/a")], [make_result("s/a", "passed")]))
    assert file.read_text() == VALID_BASELINE.replace(old, new)


def test_new_release_changes_one_line(file):
    names = ["s/a", "s/b", "s/c"]
    accept_shards(file, make_shard([*map(make_cell, names)], [make_result(name, "passed") for name in names]))
    old_lines = file.read_text().splitlines()
    new_packages = PACKAGES | {"ray": "2.10.0"}
    accept_shards(
        file,
        make_shard([*map(make_cell, names)], [make_result(name, "passed", packages=new_packages) for name in names]),
    )
    diff = [line for line in difflib.ndiff(old_lines, file.read_text().splitlines()) if line[0] in "+-"]
    assert diff == ['- ray = "2.9.3"', '+ ray = "2.10.0"']


def test_only_conclusive_results_are_accepted(file):
    old_entries = {
        name: make_entry("passed", issue="https://x/1", note="n") for name in ("s/error", "s/vague", "s/lost", "s/red")
    }
    baseline.write_baseline(file, {**old_entries, "s/gone": make_entry("passed"), "other/a": make_entry("hung: a")})
    cells = [*map(make_cell, [*old_entries, "s/unresolvable"]), make_cell("s/gone", "passed", gone=True)]
    results = [
        make_result("s/error", "error"),
        make_result("s/vague", "inconclusive"),
        make_result("s/red", "failed: a"),
    ]
    outcome = accept_shards(
        file, make_shard(cells, [*results, CellResult(cell="s/unresolvable", mishap="unresolvable")])
    )
    assert [line.partition(":")[0] for line in outcome.refused_lines] == ["s/error", "s/lost", "s/vague"]
    failed_entry = make_entry("failed: a", issue="https://x/1", note="n", seconds=20)
    assert baseline.read_baseline(file) == {**old_entries, "s/red": failed_entry, "other/a": make_entry("hung: a")}


def test_only_selected_cells_are_accepted_and_linked(file):
    shard = make_shard(
        [make_cell("s/a"), make_cell("s/ab")], [make_result("s/a", "failed: a"), make_result("s/ab", "failed: a")]
    )
    accept_shards(file, shard, only=["s/a"], issue="https://x/2")
    assert baseline.read_baseline(file) == {"s/a": make_entry("failed: a", issue="https://x/2", seconds=20)}


def test_only_newest_matrix_is_accepted(file):
    accept_shards(
        file,
        make_shard([make_cell("s/a")], [make_result("s/a", "hung")]),
        make_shard([make_cell("s/b")], [make_result("s/b", "hung")], 1),
    )
    assert list(baseline.read_baseline(file)) == ["s/b"]


def test_flaky_cell_keeps_all_observed_states(file):
    accept_shards(file, make_shard([make_cell("s/a")], [make_result("s/a", "failed: a", "passed", "error")]))
    accept_shards(file, make_shard([make_cell("s/a")], [make_result("s/a", "passed")]))
    assert str(baseline.read_baseline(file)["s/a"]) == "failed (a) or passed"


def test_disagreeing_backends_are_not_accepted(file):
    local = make_shard([make_cell("s/a")], [make_result("s/a", "passed")], label="7")
    kind = make_shard([make_cell("s/a")], [make_result("s/a", "hung")], 1, backend="kind", label="7")
    assert "the backends disagree" in accept_shards(file, local, kind).refused_lines[0]
    assert not file.exists()


def test_unresolvable_cell_keeps_entry_with_issue_or_note(file):
    annotated_entries = {
        "s/linked": make_entry("passed", issue="https://x/1"),
        "s/noted": make_entry("passed", note="n"),
    }
    names = [*annotated_entries, "s/plain"]
    baseline.write_baseline(file, {**annotated_entries, "s/plain": make_entry("passed")})
    results = [CellResult(cell=name, mishap="unresolvable") for name in names]
    outcome = accept_shards(file, make_shard([*map(make_cell, names)], results))
    assert (baseline.read_baseline(file), len(outcome.refused_lines)) == (annotated_entries, 2)
