import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from windthrow.cluster import backends
from windthrow.record.reader import Record

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

# Scenario files here are test input, which windthrow's pytest plugin would otherwise collect.
collect_ignore_glob = ["*.yaml"]


@dataclass
class CliResult:
    cli_exit_code: int
    stdout_text: str
    stderr_text: str

    @property
    def runs_by_case(self):
        """The runs that `--json` printed."""
        return {run["case"]: CliRun(run) for run in map(json.loads, self.stdout_text.splitlines())}

    @property
    def only_run(self):
        assert len(self.stdout_text.splitlines()) == 1, self.stderr_text
        return CliRun(json.loads(self.stdout_text))


class CliRun(dict):
    @property
    def record(self):
        return Record(Path(self["dir"]))

    def read_output(self, source="job"):
        return "".join(log.read_text() for log in self.record.list_logs() if log.source == source)

    def __repr__(self):
        return f"<{self['cell']}: {self['verdict']}: {self['reason']} ({self['dir']})>"


@pytest.fixture(scope="session")
def windthrow():
    """Return a function that runs the CLI in a subprocess."""

    def run_cli(*args, **kwargs):
        command = [sys.executable, "-m", "windthrow", *map(str, args)]
        process = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **kwargs)
        return CliResult(process.returncode, process.stdout, process.stderr)

    return run_cli


@pytest.fixture(scope="session")
def run_scenario(windthrow, tmp_path_factory, pytestconfig):
    """Return a function that runs a scenario, given by name, path or text, on the backend of `--backend`."""

    def run_on_backend(scenario, *args, **kwargs):
        directory = tmp_path_factory.mktemp("run")
        if isinstance(scenario, str) and "\n" in scenario:
            (directory / "scenario.yaml").write_text(scenario)
            scenario = directory / "scenario.yaml"
        backend = pytestconfig.getoption("backend") or "local"
        common_args = ("--json", "-j", "1", "--backend", backend, "--results", directory / "results")
        return windthrow("run", scenario, *common_args, *args, **kwargs)

    return run_on_backend


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        names = (playwright.chromium.executable_path, "google-chrome", "chromium", "chromium-browser")
        program = next(filter(None, map(shutil.which, names)), None)
        assert program, "these tests need Chromium; `make browser` installs it"
        yield playwright.chromium.launch(executable_path=program)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Keep the tests of `--shard`. Where the backend cannot run, as on a Mac, skip its tests with the reason."""
    index, shard_count = config.getoption("shard")
    config.hook.pytest_deselected(
        items=[item for item_index, item in enumerate(items) if item_index % shard_count != index - 1]
    )
    items[:] = items[index - 1 :: shard_count]
    backend_items = [item for item in items if item.get_closest_marker("cluster") or "node" in item.path.parts[-2:]]
    if backend_items and config.getoption("backend") == "local":
        problems = [
            f"{check.name}: {check.detail}"
            for check in backends.get_backend("local").check_prerequisites()
            if not check.is_met
        ]
        if problems:
            for item in backend_items:
                item.add_marker(pytest.mark.skip(f"the local backend needs {problems[0]}"))


def parse_shard(text):
    index, shard_count = map(int, text.split("/"))
    if not 1 <= index <= shard_count:
        raise ValueError(text)
    return index, shard_count


def pytest_addoption(parser):
    parser.addoption("--shard", type=parse_shard, default=(1, 1), metavar="I/N", help="every Nth test, from the Ith")
    parser.addoption("--backend", default="local", help="the backend that cluster tests run on")
