"""A kit is untrusted input. Any access outside it is rejected before anything runs."""

import io
import json
import stat
import zipfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from windthrow.common.errors import InputError
from windthrow.scenario.cells import Overrides
from windthrow.tools.kit import safety
from windthrow.tools.kit.manifest import FORMAT, MAX_BYTES

STORED_KITS = Path(__file__).with_name("stored")


def create_zip(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content, zipfile.ZIP_DEFLATED, 1)
    return data.getvalue()


@pytest.fixture
def get_error(tmp_path, pack_failure):
    """A function that alters a valid kit's members or case, and returns the error from opening it."""
    members = pack_failure()

    def open_invalid_kit(extra_members=(), workload=(), **config):
        scenario = YAML().load(members["mine.yaml"])
        scenario["cases"]["default"]["workload"].update(workload)
        scenario["cases"]["default"].update(config)
        (tmp_path / "kit.zip").write_bytes(
            create_zip(members | {"mine.yaml": json.dumps(scenario)} | dict(extra_members))
        )
        with pytest.raises(InputError) as excinfo, safety.open_kit(tmp_path / "kit.zip", Overrides()):
            pass
        assert str(excinfo.value).startswith(str(tmp_path / "kit.zip"))
        return str(excinfo.value)

    return open_invalid_kit


@pytest.mark.parametrize("name", ["../out", "/out", "work/../../out", "..\\out", "C:/out", "work/\x1b[2J"])
def test_member_outside_kit_is_rejected(get_error, name):
    assert "not a plain path" in get_error({name: ""})


def test_symlink_is_rejected(get_error):
    link = zipfile.ZipInfo("work/data")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert "is a link" in get_error({link: "../.."})


def test_zip_bomb_is_rejected(get_error):
    assert "at most" in get_error({"work/zeros": bytes(MAX_BYTES)})


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        ({"mounts": {"data": "."}}, "a host directory"),
        ({"data": {"path": "rows.csv"}}, "a host directory"),
        ({"env_from_host": ["HOME"]}, "a host variable"),
        ({"files": ["../.."]}, "leads out of the kit"),
        ({"buckets": [{"name": "acme", "from": "../.."}]}, "leads out of the kit"),
        ({"buckets": {"name": "acme", "from": "~"}}, "leads out of the kit"),
        ({"files": "~"}, "leads out of the kit"),
        ({"verify": __file__}, "leads out of the kit"),
    ],
)
def test_workload_with_host_access_is_rejected(get_error, workload, expected):
    assert expected in get_error(workload=workload)


@pytest.mark.parametrize("config", [{"stack": {"project": "."}}, {"stack": "ray-2.9"}, {"packages": {"ray": "2"}}])
def test_stack_other_than_pins_is_rejected(get_error, config):
    assert "just `python` and `requirements`" in get_error(**config)


@pytest.mark.parametrize("line", ["--index-url=file:///none", "-e ./work", "a @ file:///none", "a==1.tar.gz", "ray"])
def test_option_or_url_in_lock_is_rejected(get_error, line):
    assert "stack.lock:2: " in get_error({"stack.lock": f"ray==2.9.3\n{line}\n"})


def test_wheel_with_url_dependency_is_rejected(get_error):
    wheel = create_zip({"a-1.dist-info/METADATA": "Name: a\nRequires-Dist: b @ file:///none\n"})
    name = "wheels/a-1-py3-none-any.whl"
    assert "a direct URL dependency" in get_error({name: wheel, "stack.lock": f"./{name}\n"})


def test_newer_or_corrupt_manifest_is_rejected(get_error):
    assert "a newer windthrow" in get_error({"kit.json": json.dumps({"format": FORMAT + 1})})
    assert "is corrupt" in get_error({"kit.json": "["})


def test_truncated_zip_is_rejected(windthrow, pack_failure, tmp_path):
    (tmp_path / "cut.zip").write_bytes(create_zip(pack_failure())[:-100])
    result = windthrow("replay", tmp_path / "cut.zip", "--yes")
    assert (result.cli_exit_code, "not a valid zip" in result.stderr_text) == (2, True)


def test_replay_shows_plan_and_requires_confirmation(windthrow, pack_failure, tmp_path):
    pack_failure(args=["\x1b[2Jclear"], env={"MODE": "fast"})
    result = windthrow("replay", "kit.zip", "--results", "new", cwd=tmp_path)
    assert (result.cli_exit_code, (tmp_path / "new").exists(), "\x1b" in result.stderr_text) == (2, False, False)
    assert all(part in result.stderr_text for part in ("job.py", "MODE=fast", "ray==2.9.3", "pass --yes"))


@pytest.mark.parametrize(("version", "suffix"), [(1, "-8a70578"), *((number + 1, "") for number in range(FORMAT))])
def test_stored_kit_of_each_format_opens(version, suffix):
    with safety.open_kit(STORED_KITS / f"format-{version}{suffix}.zip", Overrides()) as (manifest, cell):
        assert "lightgbm-ray==0.1.9" in (cell.directory / cell.spec.stack.requirements).read_text()
    assert (manifest.format, manifest.state.verdict, manifest.state.code) == (version, "wrong", "rounds_lost")
    assert (cell.spec.workload.warm_start, cell.spec.faults[-1].kind) == (10, "kill")
