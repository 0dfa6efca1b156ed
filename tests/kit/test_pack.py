import base64
import io
import json
import zipfile
from pathlib import Path

import pytest

from tests.record_builder import RecordBuilder
from windthrow.common.errors import InputError
from windthrow.common.programs import uv
from windthrow.job.assembly import assemble_job
from windthrow.scenario.cells import Overrides
from windthrow.scenario.spec import Expect
from windthrow.tools.kit import run_lookup, safety
from windthrow.tools.kit.manifest import KitManifest
from windthrow.tools.kit.pack import pack_kit
from windthrow.tools.matrix.state import State, get_symptom

TOKEN = "correct horse/battery"


def read_omissions(members):
    return "\n".join(json.loads(members["kit.json"])["left_out"])


def test_issue_has_expected_result_actual_result_and_command(pack_failure):
    members = pack_failure()
    issue = members["ISSUE.md"].decode()
    for part in (
        "## Expected",
        "**failed**: `KeyError: 7, at job.py:1`",
        "`ray 2.9.3`",
        "1 of 1 run",
        "windthrow replay kit.zip",
    ):
        assert part in issue
    assert members["stack.lock"] == b"ray==2.9.3\n"
    assert b"hello" in members["logs/head/job.log"] and b"KeyError: 7" in members["run.html"]


def test_kit_preserves_recorded_files_and_relative_paths(tmp_path, project, record_failure):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/helper.py").write_text("as it ran")
    record = record_failure(files=["../common"], args=["--depth", "3"])
    (tmp_path / "common/helper.py").write_text("edited since")
    pack_kit(record, tmp_path / "kit.zip")
    with safety.open_kit(tmp_path / "kit.zip", Overrides()) as (manifest, cell):
        job = assemble_job(cell.spec.workload, cell.spec.cluster, cell.directory)
        assert (cell.directory / "../common/helper.py").read_text() == "as it ran"
    assert (sorted(job.files), job.command[2:]) == (["common/helper.py", "project/job.py"], ["job.py", "--depth", "3"])
    assert (manifest.state.verdict, manifest.state.cause) == ("failed", "KeyError: N")


def test_included_data_populates_bucket(tmp_path, record_failure):
    (tmp_path / "data/2024").mkdir(parents=True)
    (tmp_path / "data/2024/rows.csv").write_text("1,2")
    (tmp_path / "data/.env").write_text("PASSWORD=hunter2")
    pack_kit(
        record_failure(buckets=["empty", {"name": "acme", "from": str(tmp_path / "data")}]),
        tmp_path / "kit.zip",
        ["data"],
    )
    with safety.open_kit(tmp_path / "kit.zip", Overrides()) as (_, cell):
        job = assemble_job(cell.spec.workload, cell.spec.cluster, cell.directory)
        assert {name: path.read_text() for name, path in job.objects.items()} == {"acme/2024/rows.csv": "1,2"}
    assert [bucket.name for bucket in cell.spec.workload.buckets] == ["empty", "acme"]


@pytest.mark.parametrize(
    "workload",
    [
        {"env_from_host": ["MINE"]},
        {"env": {"API_TOKEN": TOKEN}},
        {"args": ["--password", TOKEN]},
        {"args": [f"--secret={TOKEN}"]},
    ],
)
def test_printed_token_is_absent_from_kit(pack_failure, project, monkeypatch, workload):
    monkeypatch.setenv("MINE", TOKEN)
    (project / "notes.cfg").write_text(f"login = {TOKEN}")
    (project / "state.bin").write_bytes(b"\0" + TOKEN.encode())
    base64_token = base64.b64encode(TOKEN.encode()).decode()
    members = pack_failure(f"using {TOKEN}, as {base64_token}", files=["."], **workload)
    assert [name for name, data in members.items() if b"horse" in data or base64_token[:16].encode() in data] == []
    assert b"using [secret], as [secret]" in members["logs/head/job.log"]
    assert "state.bin" in read_omissions(members)


def test_mounts_credentials_and_home_paths_are_omitted(pack_failure, project, tmp_path):
    (project / "data").mkdir()
    (project / "data/customers.csv").write_text("a private row")
    (project / ".env").write_text("a private setting")
    pins = "ray==2.9.3\nmine @ https://me:private@example.com/mine-1-py3-none-any.whl\n"
    members = pack_failure(f"in {Path.home()}/x and /home/private/y", pins, files=["."], mounts={"data": "data"})
    assert [name for name, data in members.items() if b"private" in data or str(tmp_path).encode() in data] == []
    assert b"in ~/x and ~/y" in members["logs/head/job.log"]
    assert all(part in read_omissions(members) for part in ("mounted data 'data'", "file .env", "package mine"))


def test_local_wheel_is_scrubbed_and_installable(pack_failure, project, tmp_path):
    (project / "job.py").write_text("import mine")
    wheel = tmp_path / "mine-1-py3-none-any.whl"
    wheel_files = {
        "mine/__init__.py": 'DB = "postgresql://bob:private@db/x"\nDATA = "/home/private/data"',
        "mine/.env": "private",
        "mine-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: mine\nVersion: 1\n"
        "Requires-Dist: b @ file:///private\n",
        "mine-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in (
            wheel_files | {"mine-1.dist-info/RECORD": "".join(f"{name},,\n" for name in wheel_files)}
        ).items():
            archive.writestr(name, text)
    members = pack_failure(pins=f"mine @ {wheel.as_uri()}\n")
    with zipfile.ZipFile(io.BytesIO(members[f"wheels/{wheel.name}"])) as archive:
        assert [name for name in archive.namelist() if b"private" in archive.read(name)] == []
    assert "mine/__init__.py of mine" in read_omissions(members) and "mine/.env of mine" in read_omissions(members)
    wheel.write_bytes(members[f"wheels/{wheel.name}"])
    uv.run_uv("pip", "install", "--offline", "--no-cache", "--target", tmp_path / "site", wheel)
    assert "~/data" in (tmp_path / "site/mine/__init__.py").read_text()


def test_omitted_package_is_not_installed_from_index(pack_failure, windthrow, tmp_path):
    pack_failure(pins="xgboost @ git+https://example.com/xgboost@abc\n")
    result = windthrow("replay", "kit.zip", "--yes", cwd=tmp_path)
    assert (result.cli_exit_code, "this kit lacks xgboost" in result.stderr_text) == (2, True)


def test_unrelated_wheel_does_not_replace_omitted_package(pack_failure, windthrow, tmp_path):
    pack_failure(pins="xgboost @ git+https://example.com/xgboost@abc\n")
    with zipfile.ZipFile(tmp_path / "ray-2.9.3-py3-none-any.whl", "w") as wheel:
        wheel.writestr("ray-2.9.3.dist-info/METADATA", "Metadata-Version: 2.1\nName: ray\nVersion: 2.9.3\n")
    result = windthrow("replay", "kit.zip", "--yes", "--with", wheel.filename, cwd=tmp_path)
    assert (result.cli_exit_code, "this kit lacks xgboost" in result.stderr_text) == (2, True)


@pytest.mark.parametrize("source", ["job", "verify"])
def test_exit_status_caused_by_missing_data_is_not_a_reproduction(source, pack_failure, tmp_path):
    def judge_output(output):
        builder = (
            RecordBuilder(tmp_path / output)
            .add_training()
            .add_log(output, source=source)
            .exit_job(int(source == "job"))
        )
        if source == "verify":
            builder.add_event("verify_exit", status=1)
        return builder.judge_run()

    original, missing_data = judge_output("the model is bad"), judge_output("there is no data")
    full_kit = KitManifest.model_validate_json(pack_failure()["kit.json"])
    full_kit.state, full_kit.symptom = State.from_judgement(original), get_symptom(original.root_finding)
    partial_kit = full_kit.model_copy(update={"lacks": ["the mounted data 'data'"]})
    assert [
        kit.is_reproduced_by(run, Expect()) for kit in (full_kit, partial_kit) for run in (original, missing_data)
    ] == [
        *(True, True),
        *(True, False),
    ]


def test_long_log_keeps_head_and_tail(pack_failure):
    log = pack_failure("\n".join(f"line {number}" for number in range(5000)))["logs/head/job.log"]
    assert b"line 0\n" in log and b"line 4999\n" in log and b"[4,003 lines are left out]" in log


def test_counts_need_identical_code_and_scenario_name_selects_failure(tmp_path, project, record_failure):
    record_failure(name="0-other-code")
    (project / "job.py").write_text("pass")
    record_failure(name="1-failed")
    record_failure(name="2-passed", status=0)
    manifest = pack_kit(run_lookup.find_record("1-failed", tmp_path / "results"), tmp_path / "kit.zip")
    assert (manifest.seen, manifest.runs) == (1, 2)
    assert run_lookup.find_record("mine", tmp_path / "results").directory.name == "1-failed"


def test_scenario_name_finds_newest_failure_in_subdirectory(tmp_path, record_failure):
    for name in ("1-old", "kit-folder/2-new", "a-folder/3-newest"):
        record_failure(name=name)
    assert run_lookup.find_record("mine", tmp_path / "results").directory.name == "3-newest"


def test_pack_overwrites_only_an_existing_kit(tmp_path, record_failure):
    record, file = record_failure(), tmp_path / "kit.zip"
    assert pack_kit(record, file) == pack_kit(record, file)
    file.write_text("mine")
    with pytest.raises(InputError, match="not an earlier kit"):
        pack_kit(record, file)
    assert file.read_text() == "mine"


def test_run_with_error_verdict_cannot_be_packed(tmp_path, record_failure):
    record = record_failure()
    (record.directory / "events.jsonl").write_text("")
    with pytest.raises(InputError, match="this run is error"):
        pack_kit(type(record)(record.directory), tmp_path / "kit.zip")


def test_private_index_package_is_listed_as_missing(pack_failure):
    members = pack_failure(pins="inhouse==1  # private\nray==2.9.3\n")
    assert (members["stack.lock"], json.loads(members["kit.json"])["packages"]) == (b"ray==2.9.3\n", ["inhouse"])
