"""`show`, `report` and `accept` rejudge a record, and ignore its stored verdict."""

import json

import pytest

from tests.matrix.results_files import make_cell, make_result, write_shard
from tests.report.records import write_recovery
from windthrow.tools.matrix import baseline


@pytest.fixture
def outdated_results(tmp_path):
    """The results of a run that recovered, with the stored verdict `wrong` from an older windthrow."""
    metadata_path = write_recovery(tmp_path / "run") / "run.json"
    metadata = json.loads(metadata_path.read_text())
    metadata_path.write_text(json.dumps(metadata | {"judgement": {"verdict": "wrong", "reason": "an old mistake"}}))
    return tmp_path


@pytest.mark.parametrize("is_in_matrix", [False, True])
def test_report_agrees_with_show(windthrow, outdated_results, is_in_matrix):
    if is_in_matrix:
        write_shard(outdated_results, [make_cell("s/a")], [make_result("s/a", "wrong", record="run")])
    show_output = json.loads(windthrow("show", outdated_results / "run", "--json").stdout_text)
    assert windthrow("report", outdated_results).cli_exit_code == 0
    [cell] = json.loads((outdated_results / "report/report.json").read_text())["cells"]
    assert (cell["verdict"], cell["reason"]) == ("recovered", show_output["reason"])
    assert not any("an old mistake" in page.read_text() for page in outdated_results.glob("report/**/*.html"))


def test_accept_uses_same_verdict_as_report(windthrow, outdated_results):
    write_shard(outdated_results, [make_cell("s/a")], [make_result("s/a", "wrong", record="run")])
    assert windthrow("accept", outdated_results, "--baseline", outdated_results / "baseline.toml").cli_exit_code == 0
    assert str(baseline.read_baseline(outdated_results / "baseline.toml")["s/a"]) == "recovered"
