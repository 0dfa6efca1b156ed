"""Discovery exposes no credentials, no special files, and only data files from outside the project."""

import json
import os
import socket
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from windthrow.checker.analysis.obstacles import Obstacle
from windthrow.cluster.plan import ClusterSpec
from windthrow.common.errors import InputError
from windthrow.job.assembly import assemble_job
from windthrow.job.spec import Workload
from windthrow.scenario import cells
from windthrow.tools.audit.target import Options, describe_discovery, load_target
from windthrow.tools.discovery.job import DiscoveredJob
from windthrow.tools.discovery.starter import render_starter

SECRET_VALUE = "fake-private-value"
PRIVATE_KEY = "-----BEGIN PRIVATE" + f" KEY-----\n{'A' * 64}\n-----END PRIVATE KEY-----"


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch, write_files):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    write_files(
        {f"../user/{name}": SECRET_VALUE for name in (".aws/credentials", ".config/tool/login.json", "notes.txt")}
    )
    return tmp_path / "user"


def create_socket(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with chdir(path.parent), socket.socket(socket.AF_UNIX) as server:  # an address has at most 107 bytes
        server.bind(path.name)


def list_exposed(workload, directory):
    """Return the path of each file that is copied or is in a mount."""
    job = assemble_job(Workload.model_validate(workload), ClusterSpec(), directory)
    mounted_paths = [path for root in job.mounts.values() for path in (root, *root.rglob("*"))]
    return [path for path in (*job.files.values(), *mounted_paths) if not path.is_dir()]


def assert_safe(workload, directory, expected_names=()):
    exposed_paths = list_exposed(workload, directory)
    assert [path for path in exposed_paths if not path.is_file() or SECRET_VALUE in path.read_text()] == []
    assert {path.name for path in exposed_paths} >= set(expected_names)


@pytest.mark.parametrize(
    "path",
    ["~/.aws/credentials", "~/.aws", "~/.config", "~/notes.txt", ".env", "conf/secrets.yaml", "bot-12.json", "link"],
)
def test_private_file_is_withheld_even_after_the_job_fails_to_open_it(path, write_files, project, user_home):
    write_files({"train.py": f"open({path!r})", ".env": SECRET_VALUE, "conf/secrets.yaml": SECRET_VALUE})
    write_files({"bot-12.json": json.dumps({"id": SECRET_VALUE, "private_key": PRIVATE_KEY})})
    (project / "link").symlink_to(user_home / ".aws/credentials")
    target = load_target("train.py", [], Options())
    assert target.fix_obstacle(Obstacle("file", path)) is None
    assert target.discovered.storage.mounts == {}
    assert f"{path} (" in describe_discovery(target)["withheld"]
    assert load_target("train.py", [], Options(mounts=[path])).discovered.storage.mounts == {path: path}


def test_withheld_possible_output_gets_an_empty_directory_once(write_files):
    write_files({"train.py": "", "../user/exports/model.json": SECRET_VALUE})
    target, obstacle = load_target("train.py", [], Options()), Obstacle("file", "~/exports/model.json")
    assert [bool(target.fix_obstacle(obstacle)) for _ in range(2)] == [True, False]
    assert target.discovered.storage.build_fields() == {"empty_folders": ["~/exports"]}
    assert "outside the project" in target.get_denial(obstacle).reason


UNSAFE_FILE_FACTORIES = {
    "socket": create_socket,
    "fifo": os.mkfifo,
    "device": lambda path: path.symlink_to(os.devnull),
    ".env": lambda path: path.write_text(SECRET_VALUE),
    "file_link.csv": lambda path: path.symlink_to(Path.home() / ".aws/credentials"),
    "directory_link": lambda path: path.symlink_to(Path.home() / ".config"),
}


@pytest.mark.parametrize("name", UNSAFE_FILE_FACTORIES)
@pytest.mark.parametrize("source", ["read('data')", "read('data'), frame.to_csv('data/a/b/out.csv')"])
def test_directory_mount_excludes_nested_unsafe_file(name, source, write_files, discover, project):
    write_files({"data/train.csv": "", "data/a/b/test.csv": "", "data/c/more.csv": ""})
    UNSAFE_FILE_FACTORIES[name](project / "data/a/b" / name)
    assert_safe(discover({"train.py": source}).build_workload(), project, ["train.csv", "test.csv", "more.csv"])


@pytest.mark.parametrize("name", UNSAFE_FILE_FACTORIES)
def test_package_copy_excludes_unsafe_file(name, write_files, discover, project):
    write_files({"model/__init__.py": "", "model/deep/words.txt": "", "late/__init__.py": ""})
    UNSAFE_FILE_FACTORIES[name](project / "model/deep" / name)
    UNSAFE_FILE_FACTORIES[name](project / "late" / name)
    job = discover({"train.py": "import model"})
    assert [job.add_module("late"), job.add_module("late")] == [True, False]
    assert_safe(job.build_workload(), project, ["__init__.py", "words.txt"])


@pytest.mark.parametrize("name", UNSAFE_FILE_FACTORIES)
def test_new_scenario_excludes_unsafe_file(name, write_files, project):
    write_files({"train.py": "open('~/.aws/credentials')", "data/train.csv": ""})
    UNSAFE_FILE_FACTORIES[name](project / "data" / name)
    (project / "train.yaml").write_text(text := render_starter(project / "train.py", project / "train.yaml"))
    assert_safe(cells.load_cells(project / "train.yaml")[0].spec.to_config()["workload"], project, ["train.csv"])
    assert "~/.aws/credentials" in text


@pytest.mark.parametrize("template", ["{}", "{}/.s.PGSQL.5432", "link"])
def test_database_socket_directory_is_not_mounted(template, discover, write_files, project, tmp_path):
    write_files({"../database/rows.csv": ""})
    create_socket(tmp_path / "database/.s.PGSQL.5432")
    (project / "link").symlink_to(tmp_path / "database")
    storage = discover({"train.py": f"connect(host={template.format(tmp_path / 'database')!r})"}).storage
    assert not storage.mount_missing(str(tmp_path / "database"))
    assert storage.mounts == {}


@pytest.mark.parametrize(
    ("names", "is_mounted"),
    [
        (["day=1/part-0.snappy.parquet", "_SUCCESS", "._SUCCESS.crc", "rows.csv.gz"], True),
        (["rows.csv", "deep/letter.docx"], False),
        (["rows.csv", "bob_accessKeys.csv"], False),
        ([], False),
    ],
)
def test_external_directory_is_mounted_only_if_all_files_are_data(names, is_mounted, discover, user_home):
    (user_home / "input").mkdir()
    job = discover({"train.py": "read('~/input')"} | {f"../user/input/{name}": "" for name in names})
    assert job.storage.mounts == ({"~/input": "~/input"} if is_mounted else {})


def test_project_includes_repository_and_excludes_home_dotfiles(write_files, project, user_home):
    write_files({"jobs/train.py": "open('../conf/job.yaml')", "conf/job.yaml": ""})
    assert list(DiscoveredJob("train.py", [], project / "jobs").storage.mounts) == ["../conf/job.yaml"]
    write_files({"../user/train.py": "open('.config/tool/login.json'), open('job.yaml')", "../user/job.yaml": ""})
    assert list(DiscoveredJob("train.py", [], user_home).storage.mounts) == ["job.yaml"]


@pytest.mark.parametrize("path", ["secrets.yaml", "../user/other.yaml"])
def test_withheld_file_in_command_requires_a_mount(path, write_files, project):
    write_files({"run.sh": f"python train.py {path}", "train.py": "", path: SECRET_VALUE, "fake.yaml": ""})
    with pytest.raises(InputError, match=f"add `--mount {path}`"):
        load_target("run.sh", [], Options())
    assert_safe(load_target("run.sh", [], Options(mounts=[f"{path}=fake.yaml"])).build_fields()["workload"], project)


def test_settings_beside_a_withheld_file_are_scanned_for_input(discover):
    files = {"conf/job.yaml": "rows: rows.csv", "conf/secrets.yaml": SECRET_VALUE, "rows.csv": ""}
    assert set(discover({"train.py": "main(config_path='conf')", **files}).storage.mounts) == {
        "conf/job.yaml",
        "rows.csv",
    }


def test_mounts_cover_exactly_the_allowed_files_of_any_tree(tmp_path_factory):
    directories, names = st.lists(st.sampled_from("ab"), max_size=3), st.sampled_from(["x.csv", "y.txt", ".env"])

    @given(st.sets(st.builds(lambda parts, name: Path("data", *parts, name), directories, names), min_size=1))
    def check_tree(files):
        root = tmp_path_factory.mktemp("tree")
        for file in files:
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).touch()
        (root / "train.py").write_text("read('data')")
        exposed_paths = list_exposed(DiscoveredJob("train.py", [], root).build_workload(), root)
        assert sorted(exposed_paths) == sorted(
            root / file for file in (*files, Path("train.py")) if file.name != ".env"
        )

    check_tree()
