import json
import zipfile

import pytest

from tests.record_builder import RecordBuilder
from windthrow import stacks
from windthrow.job.assembly import assemble_job
from windthrow.record.reader import Record
from windthrow.runner.setup import Setup
from windthrow.scenario import cells
from windthrow.tools.kit.pack import pack_kit


@pytest.fixture
def project(tmp_path):
    directory = tmp_path / "project"
    directory.mkdir()
    (directory / "job.py").write_text("import helper\n")
    return directory


@pytest.fixture
def record_failure(tmp_path, project):
    """A function that writes the record of a job in `project` that prints `output` and fails."""

    def write_record(output="hello", pins="ray==2.9.3\n", name="run", status=1, error="KeyError: 7", **workload):
        services = {"services": ["s3"]} if "buckets" in workload else {}
        (project / "mine.yaml").write_text(json.dumps({"workload": {"script": "job.py", **workload}, **services}))
        [cell] = cells.load_cells(project / "mine.yaml")
        job = assemble_job(cell.spec.workload, cell.spec.cluster, cell.directory)
        setup = Setup(cell, "local", stacks.Lock("3.11", "x86_64", pins), job, frozenset())
        builder = RecordBuilder(None, writer=setup.open_record(tmp_path / "results" / name)).add_log(output)
        builder.add_log(f'Traceback (most recent call last):\n  File "job.py", line 1, in <module>\n{error}').exit_job(
            status
        )
        builder.writer.update_metadata(seconds=1, judgement=builder.judge_run().model_dump(mode="json"))
        write_record.writer = builder.writer
        return Record(builder.writer.directory)

    return write_record


@pytest.fixture
def pack_failure(tmp_path, record_failure):
    """A function that packs such a record as `kit.zip`, and returns the members."""

    def pack_members(*args, **kwargs):
        pack_kit(record_failure(*args, **kwargs), tmp_path / "kit.zip")
        with zipfile.ZipFile(tmp_path / "kit.zip") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return pack_members
