from pathlib import Path

import pytest

from tests.matrix.results_files import make_entry
from windthrow.common import resources
from windthrow.common.errors import HarnessError, InputError
from windthrow.tools.matrix import baseline, cell_selection, plan, results_file

SCENARIO = "stack: ray-2.9\ntags: [t]\nworkload: {trainer: xgboost_ray}\ncases: {a: {}, b: {tags: [u]}}\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scenarios").mkdir()
    for name in ("one", "two"):
        Path(f"scenarios/{name}.yaml").write_text(SCENARIO)


def make_plan(*paths, tags=(), only=(), without=(), **settings):
    settings, roots = plan.Settings(Path("results"), "local", **settings), cell_selection.resolve_paths(paths)
    selected_cells = cell_selection.select_cells(roots, settings.overrides, tags, only, print, without)
    return plan.build_plan("name", selected_cells, roots, settings), selected_cells, settings


def list_removed_cells(*paths, **kwargs):
    return [cell.id for cell in make_plan(*paths, **kwargs)[0].cells if cell.gone]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffworkload:\r\n  script: a.py\r\n", True),
        ("cases:\n  a:\n    workload: {module: a}\ntitle: t\n", True),
        ("cases:\n  a:\n    workload: {module: a}\n", True),
        ("worklaod: {script: a.py}\nfaults: [\n", True),
        ("workload: {scirpt: a.py}\nexpect: passed\n", True),
        ("workload:\n  kind: Deployment\n", False),
        ("test:\n  script: make\n", False),
        ("cases:\n  - {script: a}\nexpect: 1\n", False),
        ("axes:\n  workload.trainer: [xgboost_ray]\n", False),
        ("workload.trainer: [xgboost_ray]\n", False),
    ],
)
def test_scenario_detection_tolerates_invalid_content(text, expected):
    Path("x.yaml").write_bytes(text.encode())
    assert cell_selection.is_scenario(Path("x.yaml")) is expected


def test_every_shipped_file_is_detected_as_scenario():
    files = list(resources.get_path("scenarios").glob("*.yaml"))
    assert files and all(map(cell_selection.is_scenario, files))


def test_axes_apply_to_every_scenario_and_keep_version_text():
    Path("axes.yaml").write_bytes(b"\xef\xbb\xbfpackages.ray: [2.9, 2.10]\r\n")
    matrix_plan = make_plan(tags=["u"], axes=Path("axes.yaml"))[0]
    assert [cell.id for cell in matrix_plan.cells] == [
        f"{scenario}/b[packages.ray={version}]" for scenario in ("one", "two") for version in ("2.10", "2.9")
    ]
    assert matrix_plan.cells[0].command == (
        "windthrow matrix scenarios/one.yaml --cell 'one/b[packages.ray=2.10]' --backend local --axes axes.yaml"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("packages.ray: [1]\npackages.xgboost: 2.0.3\n", "axes.yaml:2:1: .*expected a list"),
        ("packages.ray: [1]\npackages.xgboost:\n", "axes.yaml:2:1: .*expected a list"),
        ("axes:\n  packages.ray: []\n", "axes.yaml:2:3: "),
        ("packages:\n  ray: [1]\n", "axes.yaml:1:1: .*`packages.ray`"),
        ("pakages.ray: [1]\n", "axes.yaml:1:.*did you mean 'packages'"),
        ("packages.ray: [1, 1]\n", "axes.yaml:1:1: .*twice"),
        ("packages.ray: ['not a version']\n", "axes.yaml:1:16: "),
        ("- 1\n", "axes.yaml:1:1: .*packages.xgboost"),
        ("{}\n", "axes.yaml:1:1: there is no axis"),
    ],
)
def test_axes_file_error_has_location(text, expected):
    Path("axes.yaml").write_text(text)
    with pytest.raises(InputError, match=expected):
        make_plan(axes=Path("axes.yaml"))


@pytest.mark.parametrize(
    ("filters", "expected"), [({"tags": ["tt"]}, "did you mean 't'"), ({"only": ["one/x"]}, "unknown cell")]
)
def test_unmatched_filter_is_rejected(filters, expected):
    with pytest.raises(InputError, match=expected):
        make_plan(**filters)


def test_duplicate_scenario_name_is_rejected():
    Path("scenarios/more").mkdir()
    Path("scenarios/more/one.yml").write_text(SCENARIO)
    with pytest.raises(InputError, match="has the same name"):
        make_plan()


def test_removed_cells_are_missing_but_filtered_cells_are_not():
    entries = {name: make_entry("passed") for name in ("one/a", "one/b", "one/old", "two/a", "deleted/a")}
    entries["one/a[packages.ray=1]"] = make_entry("passed", crossed=["packages.ray"])
    baseline.write_baseline(Path("scenarios/baseline.toml"), entries)
    assert list_removed_cells() == list_removed_cells(tags=["u"]) == ["deleted/a", "one/old"]
    assert list_removed_cells("scenarios/one.yaml") == ["one/old"]
    assert list_removed_cells("two") == []
    Path("axes.yaml").write_text("packages.ray: [2]\n")
    assert list_removed_cells(axes=Path("axes.yaml")) == ["one/a[packages.ray=1]"]


def test_matrix_is_complete_only_for_unfiltered_directory():
    plans = [make_plan(), make_plan("one"), make_plan(tags=["u"]), make_plan(only=["two/"])]
    assert [result[0].whole for result in plans] == [True, False, False, False]


def test_cells_are_ordered_by_descending_duration():
    seconds = {"one/a": 5, "one/b": 50, "two/a": 500, "two/b": 20}
    baseline.write_baseline(
        Path("scenarios/baseline.toml"),
        {name: make_entry("passed", seconds=duration) for name, duration in seconds.items()},
    )
    assert [cell.id for cell in make_plan()[0].shard_cells] == ["two/a", "one/b", "two/b", "one/a"]


def test_stack_is_refreshed_once_and_failure_affects_only_its_cells(monkeypatch):
    refreshed_stacks = []

    def fake_prepare(cell, backend, log, refresh):
        if cell.scenario == "three":
            raise HarnessError("the index is down")
        refreshed_stacks.extend([cell.spec.stack] * refresh)

    monkeypatch.setattr(plan, "prepare_cell", fake_prepare)
    Path("scenarios/three.yaml").write_text(SCENARIO.replace("ray-2.9", "ray-2021"))
    Path("scenarios/four.yaml").write_text(SCENARIO.replace("ray-2.9", "ray-latest"))
    file = plan.start_shard(*make_plan(), print, refresh=True)
    assert sorted(refreshed_stacks) == ["ray-2.9", "ray-latest"]
    assert {name: result.mishap for name, result in results_file.read_results(file).results.items()} == {
        "three/a": "error",
        "three/b": "error",
    }


def test_cells_excluded_by_tag_are_not_removed():
    baseline.write_baseline(Path("scenarios/baseline.toml"), {"one/b": make_entry("passed")})
    assert sorted(cell.id for cell in make_plan(without=["u"])[0].cells) == ["one/a", "two/a"]
    with pytest.raises(InputError, match="leaves no cell"):
        make_plan(tags=["u"], without=["u"])


def test_shipped_stack_without_wheels_for_architecture_is_unresolvable(monkeypatch):
    monkeypatch.setattr("windthrow.cluster.backends.local.get_architecture", lambda: "aarch64")
    Path("scenarios/old.yaml").write_text(SCENARIO.replace("ray-2.9", "ray-2021"))
    file = plan.start_shard(*make_plan("scenarios/old.yaml"), print, refresh=False)
    assert [result.mishap for result in results_file.read_results(file).results.values()] == ["unresolvable"] * 2


def test_unresolvable_scenario_stack_is_input_error():
    Path("scenarios/one.yaml").write_text(SCENARIO.replace("xgboost_ray", "ray_train_xgboost"))
    with pytest.raises(InputError, match=r"needs ray>=2\.51"):
        plan.start_shard(*make_plan(), print, refresh=False)
    assert not Path("results/matrix").exists()


def test_kubernetes_manifest_is_skipped_silently(capsys):
    Path("scenarios/rayjob.yaml").write_text("apiVersion: ray.io/v1\nkind: RayJob\n")
    Path("scenarios/other.yaml").write_text("learning_rate: 0.1\n")
    make_plan("scenarios")
    assert capsys.readouterr().out == "scenarios/other.yaml is not a scenario; skipped\n"


def test_cell_unsupported_by_backend_is_skipped_and_not_missing():
    Path("scenarios/one.yaml").write_text(SCENARIO.replace("tags: [u]", "cluster: {operator: kuberay}"))
    baseline.write_baseline(Path("scenarios/baseline.toml"), {"one/b": make_entry("passed")})
    assert [cell.id for cell in make_plan("scenarios")[0].cells] == ["one/a", "two/a", "two/b"]
    with pytest.raises(
        InputError, match=r"the local backend does not support `cluster\.operator`; use `--backend kind`"
    ):
        make_plan("scenarios", only=["one/b"])
