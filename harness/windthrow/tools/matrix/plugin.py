"""The pytest plugin. Every pytest run loads it, so the rest of windthrow is imported only once a scenario is found.

Those imports are inside functions, because pytest reads every attribute of a plugin, which resolves a `lazy import`.
"""

import fnmatch
import os
from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from windthrow.common import source_files


class _CollectionScope:
    """Decides which files pytest may collect as scenarios. Another tool's YAML fixture can look just like one."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def is_in_scope(self, file: Path) -> bool:
        options = self._config.option
        return (
            file in self._argument_paths
            or options.markexpr == "windthrow"
            or options.windthrow_baseline is not None
            or source_files.is_baseline(file.with_name(source_files.BASELINE))
            or any(map(file.is_relative_to, self._scenario_paths))
        )

    @cached_property
    def _argument_paths(self) -> list[Path]:
        config = self._config
        arguments = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
        return [Path(os.path.abspath(config.invocation_params.dir / arg.partition("::")[0])) for arg in arguments]

    @cached_property
    def _scenario_paths(self) -> list[Path]:
        """The arguments to collect scenarios from: all if none contains a Python test, else only ./scenarios."""
        if self._config.getoption("doctestmodules", False) or any(map(self._has_python_tests, self._argument_paths)):
            return [path for path in self._argument_paths if path == self._config.invocation_params.dir / "scenarios"]
        return self._argument_paths

    def _has_python_tests(self, path: Path) -> bool:
        patterns = [pattern.rpartition("/")[2] for pattern in self._config.getini("python_files")]
        for parent, directories, files in os.walk(path):
            if any(fnmatch.filter(files, pattern) for pattern in patterns):
                return True
            directories[:] = [name for name in directories if not source_files.is_output_directory(Path(parent, name))]
        return path.suffix == ".py"


_COLLECTION_SCOPE = pytest.StashKey[_CollectionScope]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("windthrow", "windthrow scenarios")

    def add_option(name: str, metavar: str, text: str, **kwargs: Any) -> None:
        group.addoption(f"--windthrow-{name}", metavar=metavar, help=text, **kwargs)

    add_option("backend", "NAME", "local, docker, kind, or kubernetes with $WINDTHROW_CONTEXT.")
    add_option("results", "DIR", "Where records are kept (default: results).", type=Path, default=Path("results"))
    add_option("baseline", "FILE", "Overrides the baseline.toml beside each scenario.", type=Path)
    add_option("axes", "FILE", "Cross every scenario with these axes.", type=Path)
    add_option("stack", "NAME", "A shipped stack that overrides each file's.")
    add_option("with", "SPEC|PATH", "Add a version, a wheel or a checkout to the stack.", action="append", default=[])
    add_option("lock", "RUN", "Use this record's Python and packages.", type=Path)
    group.addoption("--windthrow-exact", action="store_true", help="Disable all shortcuts.")
    add_option("reruns", "N", "The number of reruns of a changed cell (default: 2).", type=int, default=2)
    add_option("give-up", "SECONDS", "Kill the xdist worker of a cell that takes this long.", type=float)
    add_option("sheet", "NAME", "Run what `windthrow matrix` has planned.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "windthrow: a cell of a windthrow scenario; it starts a cluster")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_ResultsWriterLoader(config))


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    return source_files.is_output_directory(collection_path) or None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not (parent.config.option.windthrow_sheet or _is_scenario(parent.config, file_path)):
        return None
    from windthrow.tools.matrix.items import ScenarioFile

    return ScenarioFile.from_parent(parent, path=file_path)


def _is_scenario(config: pytest.Config, file: Path) -> bool:
    scope = config.stash.setdefault(_COLLECTION_SCOPE, _CollectionScope(config))
    is_candidate = file.suffix.lower() in source_files.SCENARIO_SUFFIXES and scope.is_in_scope(file)
    return is_candidate and source_files.is_scenario(file) and not source_files.is_record(file.parent)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.option.windthrow_sheet:
        from windthrow.tools.matrix.items import filter_by_plan

        items[:] = filter_by_plan(config, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Attach the cell's information to its report, which xdist sends to the controller."""
    report = yield
    if info := getattr(item, "windthrow_info", None):
        report.__dict__["windthrow_info"] = dict(info)
    return report


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    """Limit `-n auto` by memory as well as cores, if all arguments are scenarios."""
    paths = [config.invocation_params.dir / argument.partition("::")[0] for argument in config.args]
    if not paths or not all(_has_scenarios(config, Path(os.path.abspath(path))) for path in paths):
        return None
    from windthrow.runner.capacity import Capacity

    return Capacity("local").get_parallelism()


def _has_scenarios(config: pytest.Config, path: Path) -> bool:
    return any(file.is_file() and _is_scenario(config, file) for file in (path.iterdir() if path.is_dir() else [path]))


class _ResultsWriterLoader:
    """Registers the `ResultsWriter` at the first cell's report.

    xdist's controller collects nothing, so it cannot know sooner that a matrix is running.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        plugins = self._config.pluginmanager
        if hasattr(report, "windthrow_info") and not plugins.has_plugin("windthrow-results-writer"):
            from windthrow.tools.matrix.results_writer import ResultsWriter

            writer = ResultsWriter(Path(report.windthrow_info["results_file"]))
            plugins.register(writer, "windthrow-results-writer")
            writer.pytest_runtest_logreport(report)
