"""The bundled scenarios give their expected verdicts, for the expected reasons."""

import pytest


def test_early_stop_reports_lightgbm_connection_reset(run_scenario):
    result = run_scenario("early_stop", "--case", "sharded_validation")
    assert (result.only_run["verdict"], result.cli_exit_code) == ("failed", 0)
    assert result.only_run["reason"].startswith(
        "LightGBMError: Socket recv error, Connection reset by peer (code: 104)"
    )


@pytest.mark.slow
def test_clean_close_makes_lightgbm_spin_in_update(run_scenario):
    run = run_scenario("clean_close_spins", "--case", "lightgbm", "--stack", "ray-2.9").only_run
    assert (run["verdict"], run["cause"]) == ("hung", "spinning in update (lightgbm/basic.py)")
    assert run["reason"].startswith("rank 0 (round 10) and rank 1 (round 10) are spinning in update")
    assert {path.name.rpartition("-")[0] for path in run.record.directory.glob("stacks/*")} == {
        "head",
        "worker-0",
        "worker-1",
    }


@pytest.mark.slow
def test_warm_start_loses_rounds(run_scenario):
    run = run_scenario("warm_start_loses_rounds", "--case", "lightgbm_ray").only_run
    assert run["verdict"] == "wrong"
    assert "20 rounds, not 30" in run["reason"]


def test_elastic_training_is_degraded(run_scenario):
    run = run_scenario("elastic").only_run
    assert (run["verdict"], run["cause"]) == ("degraded", "fewer rows")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["early_stop", "early_stop_2021", "large_closure"])
def test_reported_bug_fails_and_its_fix_passes(run_scenario, name):
    result = run_scenario(name)
    assert ([run["verdict"] for run in result.runs_by_case.values()], result.cli_exit_code) == (["failed", "passed"], 0)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "verdict"), [("full_disk_save", "wrong"), ("truncated_model", "failed")])
def test_storage_fault_breaks_library_and_its_fix_recovers(run_scenario, name, verdict):
    result = run_scenario(name)
    assert ([run["verdict"] for run in result.runs_by_case.values()], result.cli_exit_code) == (
        [verdict, "recovered"],
        0,
    ), result.runs_by_case
