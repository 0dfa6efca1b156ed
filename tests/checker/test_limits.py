"""A limit or read error that prevents a comparison makes a run `inconclusive`, and the reason names it."""

import pytest

from tests.checker import provenance
from tests.checker.provenance import SHARED_DIRECTORY, ProvenanceBuilder, create_model, judge_with_twins, to_dict
from windthrow.node.probe import params
from windthrow.node.protocol.provenance import ListedFile

FINAL_MODEL_FILE = ListedFile(f"{SHARED_DIRECTORY}/final", 999, 0.1, [create_model()])


def exit_with_listing(job, *files, **fields):
    job.add_event("job_exit", node="head", status=0)
    return job.add_event("files_left", files=[*map(to_dict, (FINAL_MODEL_FILE, *files))], **fields).add_event(
        "finished"
    )


def make_unread_file(digest, models=None, name="bundle"):
    return ListedFile(f"{SHARED_DIRECTORY}/{name}", 999, 0.1, models, "exceeds the limit", digest)


@pytest.mark.parametrize(
    ("actual", "expected", "verdict"),
    [
        ([make_unread_file("a")], [make_unread_file("a")], "recovered"),
        ([make_unread_file("a")], [make_unread_file("b")], "inconclusive"),
        ([make_unread_file("")], [make_unread_file("")], "inconclusive"),
        ([make_unread_file("a")], [], "inconclusive"),
        ([make_unread_file("a", [])], [make_unread_file("b", [])], "inconclusive"),
        ([make_unread_file("a", []), make_unread_file("b", [], "other")], [make_unread_file("b", [])], "inconclusive"),
        ([make_unread_file("a", [], "torn_checkpoint")], [], "recovered"),
    ],
)
def test_unread_file_passes_only_if_bytes_equal_twin(tmp_path, actual, expected, verdict):
    judgement, _ = judge_with_twins(
        tmp_path,
        lambda job: exit_with_listing(job.add_killed_attempt().add_attempt(), *actual),
        lambda job, _: exit_with_listing(job.add_attempt(), *expected),
    )
    assert judgement.verdict == verdict
    assert ("bundle exceeds the limit" in judgement.reason) == (verdict == "inconclusive")


@pytest.mark.parametrize("is_in_twin", [False, True])
def test_incomplete_listing_is_inconclusive(tmp_path, is_in_twin):
    actual, expected = ("", "out could not be listed") if is_in_twin else ("out could not be listed", "")
    judgement, _ = judge_with_twins(
        tmp_path,
        lambda job: exit_with_listing(job.add_killed_attempt().add_attempt(), listing_error=actual),
        lambda job, _: exit_with_listing(job.add_attempt(), listing_error=expected),
    )
    assert judgement.verdict == "inconclusive"
    assert judgement.reason == "the comparison with the twin is incomplete: out could not be listed"


def test_format_2_record_at_file_limit_is_inconclusive(tmp_path):
    def write_run(job):
        job.writer.update_metadata(format=2)
        job.add_killed_attempt().add_attempt().add_event("job_exit", node="head", status=0)
        job.writer.append_text("events.jsonl", '{"kind": "files_left", "files": [], "complete": false, "t": 9}\n')
        job.add_event("finished")

    judgement, _ = judge_with_twins(tmp_path, write_run, lambda job, _: exit_with_listing(job.add_attempt()))
    assert judgement.verdict == "inconclusive"
    assert "more than 5,000 files" in judgement.reason


@pytest.mark.parametrize(("saved_model", "verdict"), [(create_model(), "inconclusive"), (create_model(10), "wrong")])
def test_probe_read_failure_is_inconclusive_but_hides_no_failure(tmp_path, saved_model, verdict):
    judgement, _ = judge_with_twins(
        tmp_path,
        lambda job: (
            job.add_killed_attempt()
            .add_attempt()
            .add_event("probe_read_failed", message="no model")
            .exit_with_files(final=saved_model)
        ),
        lambda job, _: job.add_attempt().exit_with_files(final=create_model()),
    )
    assert judgement.verdict == verdict


@pytest.mark.parametrize(("trees", "verdict"), [("a", "recovered"), ("b", "inconclusive")])
def test_label_only_hashes_cannot_confirm_different_model(tmp_path, monkeypatch, trees, verdict):
    hash_rows = provenance.hash_rows

    def hash_labels(*args):
        rows = hash_rows(*args)
        rows.features = None
        return rows

    monkeypatch.setattr(provenance, "hash_rows", hash_labels)
    judgement, _ = judge_with_twins(
        tmp_path,
        lambda job: job.add_killed_attempt().add_attempt(trees).exit_with_files(final=create_model(30, trees)),
        lambda job, _: job.add_attempt().exit_with_files(final=create_model()),
    )
    assert judgement.verdict == verdict


def test_unread_file_is_ignored_without_faults(tmp_path):
    assert (
        exit_with_listing(ProvenanceBuilder(tmp_path).add_attempt(), make_unread_file("a")).judge_run().verdict
        == "passed"
    )


def test_every_parameter_is_recorded():
    assert len(params.format_params({f"weight_{index}": index for index in range(500)})) == 500
