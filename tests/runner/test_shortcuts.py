"""A shortcut is enabled only if neither the job nor a fault could observe it."""

import json

import pytest

from tests.record_builder import KILL, RESET
from windthrow import stacks
from windthrow.runner import setup
from windthrow.scenario import cells

PINS = "ray==2.9.3\nxgboost-ray==0.1.19\nxgboost==2.0.3\ndistributed==2024.1.0\npandas==2.1.4\npyarrow==14.0.2\n"
BOTH_SHORTCUTS = ["fork", "skip_waits"]
AT_ROUND_10 = {"at": {"round": 10}}


@pytest.fixture
def get_shortcuts(tmp_path, monkeypatch):
    def prepare_shortcuts(code="train()", exact=False, workload=None, **fields):
        monkeypatch.setattr(stacks, "resolve_stack", lambda *args, **kwargs: stacks.Lock("3.11", "x86_64", PINS))
        (tmp_path / "job.py").write_text(code)
        scenario = {"workload": workload or {"script": "job.py"}, "faults": [KILL], **fields}
        (tmp_path / "s.yaml").write_text(json.dumps(scenario))
        return sorted(
            setup.prepare_cell(cells.load_cells(tmp_path / "s.yaml")[0], "local", print, exact=exact).shortcuts
        )

    return prepare_shortcuts


def test_exact_disables_all_shortcuts(get_shortcuts):
    assert (get_shortcuts(faults=[RESET]), get_shortcuts(faults=[RESET], exact=True)) == (BOTH_SHORTCUTS, [])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("if mode in {'a', 'b'}: rows = os.environ['ROWS']", BOTH_SHORTCUTS),
        ("import time", ["fork"]),
        ("from datetime import datetime as d", ["fork"]),
        ("pd.Timestamp.now()", ["fork"]),
        ("from threading import Timer", ["fork"]),
        ("signal.alarm(20)", ["fork"]),
        ("RayParams(elastic_training=True)", ["fork"]),
        ("from ray import tune", ["fork"]),
        ("os.environ['PANDAS_COPY_ON_WRITE'] = '1'", BOTH_SHORTCUTS),
        ("columns = list(set(frame) - dropped)", BOTH_SHORTCUTS),
        ("print 'this cannot be read'", ["fork"]),
    ],
)
def test_time_dependent_code_disables_shortcut(get_shortcuts, code, expected):
    assert get_shortcuts(code) == expected


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"kind": "kill", "node": "worker-0", **AT_ROUND_10}, ["fork"]),
        ({"kind": "kill", "process": "raylet", **AT_ROUND_10}, ["fork"]),
        ({"kind": "kill", "rank": 1, "at": {"after": "5s"}}, []),
        ({"kind": "kill", "rank": 1, "at": {"log": "Sleeping"}}, ["fork"]),
        ({"kind": "pause", "rank": 1, "for": "5s", **AT_ROUND_10}, []),
        ({**RESET, "between": ["head", "worker-0"], "traffic": "control"}, ["fork"]),
        ({"kind": "kill", "node": "worker-0", "grace": "5s", **AT_ROUND_10}, []),
        ({"kind": "exec", "node": "head", "command": "ps", **AT_ROUND_10}, []),
    ],
)
def test_fault_that_can_observe_a_shortcut_disables_it(get_shortcuts, fault, expected):
    assert get_shortcuts(faults=[KILL, fault]) == expected


def test_other_engines_memory_limits_and_timers_disable_shortcuts(get_shortcuts):
    assert get_shortcuts(cluster={"engine": "dask"}) == get_shortcuts(cluster={"memory": "2GB"}) == []
    assert get_shortcuts(workload={"trainer": "xgboost_ray"}) == BOTH_SHORTCUTS
    assert get_shortcuts(workload={"trainer": "xgboost_ray", "watchdog": "10s"}) == ["fork"]
    assert get_shortcuts(workload={"trainer": "xgboost_ray", "elastic": True, "restarts": 1}) == ["fork"]
    assert get_shortcuts(workload={"command": ["timeout", "20", "python", "job.py"]}) == ["fork"]
    assert get_shortcuts(expect={"verdict": "recovered", "max_recovery": "20s"}) == ["skip_waits"]
    assert (
        get_shortcuts(services="s3", faults=[{"kind": "kill", "node": "s3", "replace_after": "5s", **AT_ROUND_10}])
        == []
    )
    assert get_shortcuts(workload={"module": "installed"}) == ["fork"]


def test_polling_is_reduced_only_on_overloaded_machine(get_shortcuts, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    dask_shortcuts = [get_shortcuts(cluster={"engine": "dask", "workers": worker_count}) for worker_count in (7, 8)]
    assert dask_shortcuts == [[], ["look_less_often"]]
