"""What changed last night, and when each older difference from the baseline began."""

import datetime
import json

from tests.matrix.results_files import MIDNIGHT, PACKAGES, make_cell, make_result, write_shard
from windthrow.tools.matrix import merge
from windthrow.tools.report import markdown, output
from windthrow.tools.report.content import build_content


def write_nights(directory, *states, cell=None, hours=24):
    """Write a matrix for each of `states`, the last at midnight today. Night N has numpy N."""
    cell = cell or make_cell("s/a", "passed")
    for night, state in enumerate(states):
        result = make_result(cell.id, state, packages=PACKAGES | {"numpy": str(night)})
        write_shard(directory, [cell], [result], hour=hours * (night + 1 - len(states)))


def load_content(directory):
    return build_content(merge.load_results([directory]))


def list_changes(directory):
    """Return each change's name, whether it is last night's, its age in days, and its package changes."""
    return [
        (row.change_name, row.transition.is_recent, (MIDNIGHT - row.transition.timestamp).days, row.transition.packages)
        for row in load_content(directory).changes
    ]


def test_night_without_answer_does_not_redate_regression(tmp_path):
    write_nights(tmp_path, "passed", "error", "hung", "error", "hung")
    assert list_changes(tmp_path) == [("regressed", False, 2, ["numpy 0 → 2"])]


def test_night_without_answer_is_neither_fix_nor_regression(tmp_path):
    write_nights(tmp_path, "passed", "error", "passed")
    assert list_changes(tmp_path) == []


def test_new_cause_is_last_nights_change(tmp_path):
    write_nights(tmp_path, "passed", "failed: A", "failed: B")
    assert list_changes(tmp_path) == [("regressed", True, 0, ["numpy 1 → 2"])]


def test_regression_older_than_grid_keeps_its_date(tmp_path):
    write_nights(tmp_path, "passed", *["hung"] * 20)
    assert list_changes(tmp_path) == [("regressed", False, 19, ["numpy 0 → 1"])]


def test_fix_is_listed_only_on_its_night(tmp_path):
    write_nights(tmp_path / "recent", "hung", "passed")
    write_nights(tmp_path / "old", "hung", "passed", "passed")
    assert (list_changes(tmp_path / "recent"), list_changes(tmp_path / "old")) == (
        [("fixed", True, 0, ["numpy 0 → 1"])],
        [],
    )
    content = load_content(tmp_path / "recent")
    assert (content.exit_status, content.headline) == (0, "No verdict differs from the baseline")


def test_allowed_outcomes_of_race_are_no_change(tmp_path):
    write_nights(tmp_path, "hung", "passed", cell=make_cell("s/a", "passed", "hung"))
    assert list_changes(tmp_path) == []


def test_matrices_of_one_day_are_separate_nights(tmp_path):
    write_nights(tmp_path, "passed", "hung", "hung", hours=0.1)
    assert list_changes(tmp_path) == [("regressed", False, 0, ["numpy 0 → 1"])]


def test_partial_rerun_does_not_start_new_night(tmp_path):
    write_nights(tmp_path, "passed", "hung")
    write_shard(tmp_path, [make_cell("s/a", "passed")], [make_result("s/a", "hung")], hour=7, whole=False)
    assert list_changes(tmp_path) == [("regressed", True, 0, ["numpy 0 → 1"])]


def test_markdown_and_json_date_older_change(tmp_path):
    write_nights(tmp_path, "passed", "hung", "hung")
    content, timestamp = load_content(tmp_path), MIDNIGHT - datetime.timedelta(days=1)
    summary = markdown.render_summary(content).partition("### Earlier")[2]
    assert f"{timestamp:%Y-%m-%d}" in summary and "numpy 0 → 1" in summary and "→ 2" not in summary
    transition = json.loads(output.to_json(content))["cells"][0]["transition"]
    assert transition == {"started": timestamp.isoformat(), "recent": False, "packages_changed": ["numpy 0 → 1"]}
