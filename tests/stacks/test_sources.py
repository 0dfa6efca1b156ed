"""A stack's own indexes and wheel directories. The public index has a package of each private package's name."""

import pytest
from packaging.version import Version

from tests.stacks.index import build_wheel
from windthrow import stacks
from windthrow.common import cache
from windthrow.common.programs import uv
from windthrow.stacks import releases

STACK = {"requirements": "requirements.txt"}


def read_origin(directory):
    return next(directory.rglob("inhouse.py")).read_text().split("'")[1]


@pytest.fixture(params=["extra-index-url", "index-url", "find-links", "no-index"])
def requirements(request, public_index, private_index, tmp_path, monkeypatch):
    (tmp_path / "deep/wheels").mkdir(parents=True)
    public_index.add_release("inhouse", "1")
    for version in "123":
        private_index.add_release("inhouse", version)
        name, data = build_wheel("inhouse", version, origin="private")
        (tmp_path / "deep/wheels" / name).write_bytes(data)
    options = {"find-links": "-f wheels", "no-index": "--no-index\n-f wheels"}
    if request.param == "index-url":
        monkeypatch.delenv("UV_DEFAULT_INDEX")
    (tmp_path / "deep/options.txt").write_text(options.get(request.param, f"--{request.param} {private_index.url}"))
    (tmp_path / "requirements.txt").write_text("-r deep/options.txt\ninhouse==2\n")
    return request.param


def test_sources_apply_to_installs_overlays_and_release_lists(resolve, requirements, public_index):
    lock = resolve(STACK)
    assert read_origin(stacks.build_environment(lock, print)) == "private"
    assert read_origin(stacks.export_packages(resolve(STACK, "inhouse==3"), print)) == "private"
    assert releases.list_range("inhouse", Version("1"), Version("3"), lock) == [*map(Version, "123")]
    assert "127.0.0.1" not in lock.text and "hunter2" not in repr(lock)
    # In uv and pip, a wheel directory supplements the index, and does not take precedence over it.
    assert "inhouse" not in public_index.requested_names or requirements == "find-links"


def test_two_indexes_with_one_name_and_version_do_not_share_an_install(resolve, public_index, private_index, tmp_path):
    public_index.add_release("inhouse", "1")
    private_index.add_release("inhouse", "1")
    for text, expected in ((f"--extra-index-url {private_index.url}\n", "private"), ("", "public")):
        (tmp_path / "requirements.txt").write_text(f"{text}inhouse\n")
        assert read_origin(stacks.export_packages(resolve(STACK), print)) == expected


def test_a_password_from_a_variable_is_not_stored(resolve, private_index, tmp_path, monkeypatch):
    private_index.add_release("inhouse", "1")
    monkeypatch.setenv("PASSWORD", "hunter2")
    (tmp_path / "requirements.txt").write_text(
        f"--extra-index-url {private_index.url.replace('hunter2', '${PASSWORD}')}\ninhouse\n"
    )
    assert read_origin(stacks.export_packages(resolve(STACK), print)) == "private"
    assert not any(b"hunter2" in path.read_bytes() for path in cache.get_root().rglob("*") if path.is_file())


@pytest.mark.parametrize("is_locked", [False, True])
def test_project_index_is_used(resolve, write_application, public_index, private_index, tmp_path, is_locked):
    public_index.add_release("inhouse", "1")
    private_index.add_release("inhouse", "1")
    index = f'[[tool.uv.index]]\nname = "ours"\nurl = "{private_index.url}"\nexplicit = true\n'
    stack = write_application("inhouse", extra_toml=index + '[tool.uv.sources]\ninhouse = {index = "ours"}\n')
    if is_locked:
        uv.run_uv("lock", cwd=tmp_path)
    assert read_origin(stacks.export_packages(resolve(stack), print)) == "private"
    assert "inhouse" not in public_index.requested_names


def test_only_packages_from_other_indexes_are_marked_private(resolve, public_index, private_index, tmp_path):
    public_index.add_release("lib", "1")
    public_index.add_release("other", "1")
    private_index.add_release("inhouse", "1", dependencies=["lib"])
    (tmp_path / "requirements.txt").write_text(f"--extra-index-url {private_index.url}\ninhouse\n")
    assert resolve(STACK, "other").text == "inhouse==1  # private\nlib==1\nother==1\n"


def test_kit_wheel_does_not_fetch_its_private_dependency(resolve, public_index, tmp_path):
    public_index.add_release("inhouse", "1")
    name, data = build_wheel("job", "1", dependencies=["inhouse"])
    (tmp_path / name).write_bytes(data)
    (tmp_path / "requirements.txt").write_text(f"./{name}\n")
    assert resolve({"python": "3.11", **STACK}, wheels_only=True).versions == {"job": "1"}
    assert public_index.requested_names == []


def test_settings_in_a_kit_do_not_choose_its_index(resolve, public_index, private_index, tmp_path):
    public_index.add_release("inhouse", "1")
    private_index.add_release("inhouse", "1")
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit/uv.toml").write_text(f'[[index]]\nurl = "{private_index.url}"\n')
    (tmp_path / "kit/stack.lock").write_text("inhouse==1\n")
    lock = resolve({"python": "3.11", "requirements": "kit/stack.lock"}, wheels_only=True)
    assert (read_origin(stacks.export_packages(lock, print)), private_index.requested_names) == ("public", [])


@pytest.mark.parametrize("has_system_settings", [False, True])
@pytest.mark.parametrize("variable", ["PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"])
def test_pip_sources_apply(resolve, public_index, private_index, tmp_path, monkeypatch, variable, has_system_settings):
    public_index.add_release("inhouse", "1")
    private_index.add_release("inhouse", "2")
    name, data = build_wheel("inhouse", "2", origin="private")
    (tmp_path / name).write_bytes(data)
    monkeypatch.setenv(
        variable, f"{tmp_path} {tmp_path}/missing" if variable == "PIP_FIND_LINKS" else private_index.url
    )
    if has_system_settings:
        (tmp_path / "xdg/uv").mkdir(parents=True)
        (tmp_path / "xdg/uv/uv.toml").write_text('[pip]\nresolution = "lowest"\n')
        monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "xdg"))
    public_index.add_release("lib", "1")
    public_index.add_release("lib", "2")
    (tmp_path / "requirements.txt").write_text("inhouse>=2\nlib>=1\n")
    lock = resolve(STACK)
    assert read_origin(stacks.export_packages(lock, print)) == "private"
    assert lock.versions["lib"] == ("1" if has_system_settings else "2")
