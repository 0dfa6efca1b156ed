import pytest

from tests.matrix.results_files import make_cell, make_entry, make_result, write_shard
from tests.record_builder import RecordBuilder
from tests.report.records import finish_record, write_recovery
from windthrow.common.errors import InputError
from windthrow.tools.matrix import baseline, merge
from windthrow.tools.report import grid
from windthrow.tools.report.content import MAX_HISTORY, build_content

CELL_A, CELL_B = make_cell("s/a", "passed"), make_cell("s/b", "passed")
PASSING_RESULTS = [make_result("s/a", "passed"), make_result("s/b", "passed")]


def load_content(*directories, **kwargs):
    return build_content(merge.load_results(directories), **kwargs)


def get_changes(content):
    return {f"{row.comparison.cell.id} {row.backend}": row.comparison.name for row in content.rows}


def test_earlier_matrices_are_history_and_latest_sets_status(tmp_path):
    for night in range(20):
        write_shard(
            tmp_path / str(night), [CELL_A], [make_result("s/a", "passed" if night == 19 else "hung")], hour=24 * night
        )
    content = load_content(tmp_path, tmp_path / "18")
    assert [row.comparison.verdict for row in content.rows[0].history] == ["hung"] * (MAX_HISTORY - 1) + ["passed"]
    assert len({row.timestamp for row in content.rows[0].history}) == MAX_HISTORY
    assert content.exit_status == 0


def test_partial_rerun_keeps_other_cells(tmp_path):
    write_shard(tmp_path, [make_cell("old/a")], [make_result("old/a", "hung")])
    write_shard(tmp_path, [CELL_A, CELL_B], [make_result("s/a", "hung"), make_result("s/b", "hung")], hour=1)
    write_shard(tmp_path, [CELL_A], PASSING_RESULTS[:1], hour=2, whole=False)
    assert get_changes(load_content(tmp_path)) == {"s/a local": "unchanged", "s/b local": "regressed"}


def test_missing_backend_or_label_is_reported_as_lost(tmp_path):
    for backend in ("local", "kind"):
        write_shard(tmp_path, [CELL_A], PASSING_RESULTS[:1], backend=backend, label="1")
    write_shard(tmp_path, [CELL_A], PASSING_RESULTS[:1], hour=24, label="2")
    content = load_content(tmp_path, label="2", backends=["local", "kind"])
    assert (content.exit_status, get_changes(content)) == (3, {"s/a local": "unchanged", "s/a kind": "lost"})
    assert get_changes(load_content(tmp_path, label="3")) == {"s/a local": "lost"}


def test_report_uses_current_baseline(tmp_path):
    file = tmp_path / "baseline.toml"
    cells = [make_cell("s/a", "passed", baseline=str(file)), make_cell("s/b", "passed", baseline=str(file), gone=True)]
    write_shard(tmp_path, cells, [make_result("s/a", "hung")])
    assert get_changes(load_content(tmp_path)) == {"s/a local": "regressed", "s/b local": "missing"}
    baseline.write_baseline(file, {"s/a": make_entry("hung")})
    assert get_changes(load_content(tmp_path)) == {"s/a local": "unchanged"}


def test_report_is_independent_of_working_directory(tmp_path, monkeypatch):
    for name, verdict in (("ours", "hung"), ("theirs", "failed")):
        (tmp_path / name).mkdir()
        baseline.write_baseline(tmp_path / name / "baseline.toml", {"s/a": make_entry(verdict)})
    write_shard(
        tmp_path,
        [make_cell("s/a", "passed", baseline="baseline.toml")],
        [make_result("s/a", "hung")],
        folder=str(tmp_path / "ours"),
    )
    for directory in (tmp_path, tmp_path / "ours", tmp_path / "theirs"):
        monkeypatch.chdir(directory)
        assert get_changes(load_content(tmp_path)) == {"s/a local": "unchanged"}


def test_stale_results_are_not_reported_as_unchanged(tmp_path):
    write_shard(tmp_path, [CELL_A, CELL_B], PASSING_RESULTS, hour=-24 * 13)
    assert (load_content(tmp_path).headline, load_content(tmp_path).tally) == (
        "No verdict has changed, but the results are stale",
        "2 cells: 2 stale",
    )


def test_final_success_does_not_hide_failures_of_same_code(tmp_path):
    def write_run(name, day, status, code):
        builder = RecordBuilder(tmp_path / name / str(day))
        builder.writer.write_file("files/job.py", code)
        finish_record(builder.add_training().exit_job(status), started=f"2025-01-0{day}T00:00:00+00:00")

    for day, status in enumerate((1, 1, 0), 1):
        write_run("flaky", day, status, b"the same")
        write_run("mended", day, status, b"broken" if status else b"mended")
    flaky_report, fixed_report = load_content(tmp_path / "flaky"), load_content(tmp_path / "mended")
    assert (flaky_report.exit_status, flaky_report.comparisons[0].flakiness, fixed_report.exit_status) == (
        1,
        "2 of 3",
        0,
    )
    assert [column.names for column in grid.build_grid(fixed_report.rows)[0]] == [("script",)]


def test_earlier_successes_do_not_mask_later_runs(tmp_path):
    def write_run(name, day, end_job, batch="", **kwargs):
        builder = end_job(RecordBuilder(tmp_path / name / str(day), **kwargs).add_training())
        builder.writer.update_metadata(batch=batch)
        finish_record(builder, started=f"2025-01-0{day}T00:00:00+00:00")

    for day, status in enumerate((0, 0, 1, 0, 1), 1):
        write_run(
            "race", day, lambda builder, status=status: builder.exit_job(status), "ab"[day > 2], expect={"at_least": 2}
        )
    write_run("cut", 1, RecordBuilder.exit_job)
    write_run("cut", 2, lambda builder: builder)
    assert (load_content(tmp_path / "race").exit_status, load_content(tmp_path / "cut").exit_status) == (1, 3)


def test_failing_changes_are_sorted_first(tmp_path):
    cells = [make_cell("s/0", has_baseline=True), CELL_A, make_cell("s/f", "hung"), make_cell("s/r", "passed")]
    write_shard(
        tmp_path,
        cells,
        [make_result("s/0", "passed"), PASSING_RESULTS[0], make_result("s/f", "passed"), make_result("s/r", "hung")],
    )
    assert [row.comparison.change for row in load_content(tmp_path).changes] == ["regressed", "fixed", "new"]


def test_standalone_runs_do_not_replace_lost_matrix_cells(tmp_path):
    write_recovery(tmp_path / "run")
    assert get_changes(load_content(tmp_path)) == {"s/a local": "as expected"}
    write_shard(tmp_path, [CELL_A], [])
    content = load_content(tmp_path)
    assert (get_changes(content), len(content.standalone_rows)) == ({"s/a local": "lost"}, 1)


def test_empty_results_raise_input_error(tmp_path):
    with pytest.raises(InputError, match="no results"):
        load_content(tmp_path)


def test_version_columns_are_sorted_numerically(tmp_path):
    versions = ["2.10", "2.9"]
    axes = [{"workload.trainer": trainer, "packages.ray": version} for trainer in "xy" for version in versions]
    write_shard(tmp_path, [make_cell(f"s/a[{index}]", axes=cell_axes) for index, cell_axes in enumerate(axes[1:])], [])
    columns, rows = grid.build_grid(load_content(tmp_path).rows)
    assert [column.names for column in columns] == [("ray 2.9",), ("ray 2.10",)]
    assert [(row.name, list(map(len, row.cells))) for row in rows] == [("a, x", [1, 0]), ("a, y", [1, 1])]
