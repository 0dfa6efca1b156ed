"""Handling of a corrupt record or cache."""

import json
import zipfile

import pytest

from windthrow.common.errors import InputError
from windthrow.tools.kit.pack import pack_kit


@pytest.mark.parametrize("command", ["kit", "show"])
def test_corrupt_log_error_names_file_and_line(command, record_failure, windthrow, tmp_path):
    record = record_failure()
    (record.directory / "logs/head/job.log").write_bytes(b"   0.1 fine\n\xff\0 not a line\n")
    result = windthrow(command, record.directory, cwd=tmp_path)
    assert (result.cli_exit_code, "job.log:2: corrupt log line" in result.stderr_text) == (2, True)


@pytest.mark.parametrize("name", ["files.json", "stack.lock"])
@pytest.mark.parametrize("content", [b"{\xff", b"{}"])
def test_corrupt_file_index_or_lock_error_names_file(name, content, record_failure, tmp_path):
    record = record_failure()
    (record.directory / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        pack_kit(record, tmp_path / "kit.zip")


def test_non_utf8_stack_dump_is_shown(record_failure, windthrow):
    record = record_failure()
    record_failure.writer.write_file("stacks/head-5.txt", b"main \xff")
    assert "main \ufffd" in windthrow("show", record.directory).stdout_text


def test_corrupt_wheel_is_omitted_and_listed_as_missing(pack_failure, tmp_path):
    wheel = tmp_path / "mine-1-py3-none-any.whl"
    wheel.touch()
    manifest = json.loads(pack_failure(pins=f"mine @ {wheel.as_uri()}\n")["kit.json"])
    assert manifest["packages"] == ["mine"]
    assert "the package mine: its wheel in the cache is corrupt" in manifest["left_out"]
    assert zipfile.Path(tmp_path / "kit.zip", "stack.lock").read_text() == ""
