import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.matrix.results_files import make_cell, make_result, make_shard, write_shard
from windthrow.common.errors import InputError
from windthrow.tools.matrix import merge, shards

DURATIONS = st.dictionaries(st.text("abc", max_size=4), st.integers(1, 600), min_size=1, max_size=30)
CELLS = [make_cell("s/a", "passed", shard=1), make_cell("s/b", "passed", shard=2)]


def build_shard(number, hour=0, verdict="passed", **kwargs):
    return make_shard(CELLS, [make_result(CELLS[number - 1].id, verdict)], hour, (number, 2), **kwargs)


def list_latest_changes(*results_files):
    return [item.name for item in merge.group_shards(results_files)[-1].comparisons]


@given(DURATIONS, st.integers(1, 8))
def test_shard_loads_differ_by_at_most_one_cell(seconds, shard_count):
    assignment = shards.assign_shards(seconds, shard_count)
    loads = [
        sum(seconds[cell] for cell in seconds if assignment[cell] == number) for number in range(1, shard_count + 1)
    ]
    assert sum(loads) == sum(seconds.values())
    assert max(loads) - min(loads) <= max(seconds.values())
    assert assignment == shards.assign_shards(dict(reversed(seconds.items())), shard_count)


def test_cells_without_duration_are_balanced():
    assert sorted(shards.assign_shards(dict.fromkeys("abcd", 0), 2).values()) == [1, 1, 2, 2]


@pytest.mark.parametrize("text", ["", "1", "0/2", "3/2", "1/0", "a/b", "1/2/3", "-1/2", "1/99999"])
def test_invalid_shard_is_rejected(text):
    with pytest.raises(InputError, match="such as 1/4"):
        shards.parse_shard(text)


@given(DURATIONS, st.integers(1, 5), st.data())
def test_matrix_passes_only_with_every_nonempty_shard(seconds, shard_count, data):
    cells = [
        make_cell(f"s/{name}", "passed", shard=number)
        for name, number in shards.assign_shards(seconds, shard_count).items()
    ]
    present_shards = data.draw(st.lists(st.integers(1, shard_count), min_size=1, unique=True))
    results_files = [
        make_shard(
            cells, [make_result(cell.id, "passed") for cell in cells if cell.shard == number], 0, (number, shard_count)
        )
        for number in present_shards
    ]
    (matrix,) = merge.group_shards(results_files)
    lost_ids = {item.cell.id for item in matrix.comparisons if item.name == "lost"}
    assert lost_ids == {cell.id for cell in cells if cell.shard not in present_shards}
    assert merge.get_exit_status(matrix.comparisons) == (3 if lost_ids else 0)


def test_earlier_matrix_does_not_replace_lost_shard():
    assert list_latest_changes(build_shard(1), build_shard(2), build_shard(1, hour=1)) == ["unchanged", "lost"]
    assert list_latest_changes(build_shard(2), build_shard(1, hour=24)) == ["unchanged", "lost"]
    assert list_latest_changes(build_shard(2, label="1"), build_shard(1, label="2")) == ["unchanged", "lost"]


def test_rerun_shard_with_same_label_replaces_original():
    first_attempt = [build_shard(1, label="7"), build_shard(2, verdict="error", label="7")]
    assert list_latest_changes(*first_attempt, build_shard(2, hour=30, label="7")) == ["unchanged", "unchanged"]
    assert list_latest_changes(*first_attempt, make_shard(CELLS, [], 30, (1, 2), label="7")) == ["lost", "no answer"]


def test_inconsistent_splits_report_unrun_cell_as_lost():
    swapped_cells = [make_cell("s/a", "passed", shard=2), make_cell("s/b", "passed", shard=1)]
    assert list_latest_changes(
        build_shard(1), make_shard(swapped_cells, [make_result("s/a", "passed")], 1, (2, 2))
    ) == ["unchanged", "lost"]


def test_truncated_file_loses_last_cell_and_corrupt_file_is_rejected(tmp_path):
    file = write_shard(
        tmp_path, [make_cell("s/a"), make_cell("s/b")], [make_result("s/a", "passed"), make_result("s/b", "passed")]
    )
    content = file.read_bytes()
    file.write_bytes(content[:-20])
    assert [item.name for item in merge.load_results([tmp_path]).matrices[0].comparisons] == ["as expected", "lost"]
    file.write_bytes(content[:-20] + b"\n")
    with pytest.raises(InputError, match=r"jsonl:3: .*corrupt"):
        merge.load_results([tmp_path])
    file.write_bytes(content.replace(b'"format": 2', b'"format": 3'))
    with pytest.raises(InputError, match="a newer windthrow"):
        merge.load_results([tmp_path])
