"""`workload.outputs` on a real cluster. tests/checker/test_outputs.py has the formats and the rules."""

import pytest

from windthrow.node.protocol.outputs import OutputRead


@pytest.mark.slow
def test_scores_with_wrong_ids_are_wrong_but_reordered_rows_are_not(run_job):
    workload = {"retries": 1, "outputs": ["$WINDTHROW_SHARED/*.parquet", "reordered.csv", "scores.csv"]}
    faults = [{"kind": "kill", "rank": 1, "at": {"round": 10}}]
    run = run_job("scores", stack="dask-latest", cluster={"engine": "dask"}, workload=workload, faults=faults).only_run
    assert (run["verdict"], run["cause"]) == ("wrong", "an output's values differ")
    assert "scores.csv differs from the twins' in `score`: it has the same values" in run["reason"]
    assert not any("reordered" in line or "parquet" in line for line in run["evidence"])
    assert [output.tables[0].rows for output in run.record.history.get_events(OutputRead)] == [2000] * 3
    assert len(run.record.twins) == 3
