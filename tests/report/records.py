"""Writes records with all the fields that a page shows."""

from tests.matrix.results_files import PACKAGES
from tests.record_builder import KILL, METRIC, RecordBuilder


def finish_record(builder, cell="s/a", started="2025-01-01T00:00:00+00:00"):
    scenario, case = cell.split("/")
    metadata = {"cell": cell, "scenario": scenario, "case": case, "axes": {}, "title": "A title", "file": "my s.yaml"}
    metadata |= {"backend": "local", "stack": "ray-2.9", "overlays": [], "python": "3.11", "packages": PACKAGES}
    builder.writer.update_metadata(
        **metadata, started=started, seconds=20, judgement=builder.judge_run().model_dump(mode="json")
    )
    return builder.writer.directory


def write_recovery(directory, output="hello", **metadata):
    """Write a record in which rank 1 is killed at round 10, and the job resumes from round 5."""
    builder = RecordBuilder(directory, [KILL], {"metric": METRIC}, stack="ray-2.9")
    builder.create_twin().add_training().add_log("rmse=0.5").exit_job()
    builder.add_log(output).add_failed_attempt(at=10).advance_time(12).add_training(first=5, planned=25, digest="other")
    return finish_record(builder.add_log("rmse=0.51").exit_job(), **metadata)
