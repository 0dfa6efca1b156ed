"""Baselines and results files of format 1 still match. Those in `stored` were written by the commit that names them."""

from pathlib import Path

import pytest

from windthrow.checker import Finding, judge_record
from windthrow.record.reader import Record
from windthrow.tools.matrix import baseline, merge, migration, results_file
from windthrow.tools.matrix.comparison import Change
from windthrow.tools.matrix.state import State, get_symptom

STORED_DIRECTORY = Path(__file__).parent / "stored"
RECORDS = Path(__file__).parents[1] / "checker/records"


@pytest.mark.parametrize("commit", ["e39c7a3", "8a70578"])
def test_migrated_states_equal_rejudged_states(commit):
    entries = baseline.read_baseline(STORED_DIRECTORY / f"{commit}.toml")
    comparisons = merge.compare_shard(results_file.read_results(STORED_DIRECTORY / f"{commit}.sheet.jsonl"))
    assert len(comparisons) == len(entries) >= 6
    for comparison in comparisons:
        state = State.from_judgement(judge_record(Record(RECORDS / comparison.cell.id)))
        assert entries[comparison.cell.id].states == comparison.cell.accepted.states == [state]
        assert (comparison.run.state, comparison.change) == (state, Change.UNCHANGED)


def test_each_old_cause_maps_to_code_and_signature():
    entries = baseline.read_baseline(STORED_DIRECTORY / "every-cause.toml")
    states = [entry.states[0] for entry in entries.values()]
    assert [f"{state.code}/{state.signature}" for state in states] == list(entries)
    assert [state.code.verdict for state in states] == [state.verdict for state in states]


@pytest.mark.parametrize(
    ("reason", "symptom"),
    [
        ("`verify` exited with status 1: AssertionError: 3 != 4", "AssertionError: 3 != 4"),
        ("the job exited with status 3; its last words: no input; that was run 2 of the job", "no input"),
        ("the job exited with status 3", "the job exited with status 3"),
        ("it claimed success, but model.json is empty", "model.json is empty"),
    ],
)
def test_symptom_is_extracted_from_old_reason(reason, symptom):
    assert migration.upgrade_document({"format": 1, "state": {}, "reason": reason})["symptom"] == symptom


def test_symptom_of_bare_exit_status_is_last_output_line():
    finding = Finding(code="verify_failed", verdict="wrong", message="reworded", actual="3 != 4")
    assert get_symptom(finding) == "3 != 4"
    assert get_symptom(finding.model_copy(update={"code": "rounds_lost"})) == "reworded"


def test_upgrade_keeps_alternative_states_and_unknown_cause(tmp_path):
    file = tmp_path / "baseline.toml"
    alternative = '{ verdict = "hung", cause = "no rank is training", without_faults = true }'
    file.write_text(f'format = 1\n[cells.a]\nverdict = "wrong"\ncause = "edited"\nnote = "n"\nalso = [{alternative}]\n')
    entries = baseline.read_baseline(file)
    assert (entries["a"].note, entries["a"].states) == (
        "n",
        [State(verdict="wrong", signature="edited"), State(verdict="hung", code="driver_hung", without_faults=True)],
    )
    baseline.write_baseline(file, entries)
    assert baseline.read_baseline(file) == entries
