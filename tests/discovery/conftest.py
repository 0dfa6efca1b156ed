import textwrap

import pytest

from windthrow.tools.discovery.job import DiscoveredJob


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The root of a repository, with no active Python environment that has an engine."""
    (tmp_path / "project/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path / "project"


@pytest.fixture
def write_files(project):
    def write_files(files):
        for name, text in files.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(textwrap.dedent(text))

    return write_files


@pytest.fixture
def discover(project, write_files):
    def discover(files, target="train.py", *arguments):
        write_files(files)
        return DiscoveredJob(target, arguments, project)

    return discover
