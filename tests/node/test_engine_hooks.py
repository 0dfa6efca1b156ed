"""The engines' hooks, applied to stubs of the modules that they instrument."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from windthrow.node import probe
from windthrow.node.probe import adopt
from windthrow.node.probe.engines import base, dask, ray
from windthrow.node.protocol.reports import TrialStopped

ADDRESS = "head:1"


@pytest.fixture
def reports(monkeypatch):
    sent_reports = []
    for module in (adopt, base, ray):
        monkeypatch.setattr(module, "send_report", sent_reports.append)
    monkeypatch.setattr(adopt, "ADDRESS", ADDRESS)
    monkeypatch.setattr(adopt, "reported_calls", set())
    monkeypatch.setattr(base, "_sent_reports", set())
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    return sent_reports


@pytest.fixture
def pollers(monkeypatch):
    functions = []
    for module in (dask, ray):
        monkeypatch.setattr(module, "start_polling", functions.append)
    return functions


def instrument_stub(name, **attributes):
    module = SimpleNamespace(**attributes)
    for hook in filter(None, probe._list_hooks(name)):
        hook(module)
    return module


@pytest.mark.parametrize(
    ("engine", "kwargs", "expected", "calls"),
    [
        ("ray", {"local_mode": False}, (None, {}), []),
        ("ray", {"num_cpus": 0, "namespace": "a"}, (ADDRESS, {"namespace": "a"}), ["ray.init(num_cpus=…)"]),
        ("ray", {"address": "other:1", "num_gpus": 1}, (ADDRESS, {}), ["ray.init(address=…, num_gpus=…)"]),
        ("dask", {"num_cpus": 2}, (None, {"num_cpus": 2}), []),
    ],
)
def test_ray_init_is_adopted_only_on_a_ray_cluster(monkeypatch, reports, engine, kwargs, expected, calls):
    monkeypatch.setattr(adopt, "ENGINE", engine)
    module = instrument_stub("ray._private.worker", init=lambda address=None, **kwargs: (address, kwargs))
    assert module.init(**kwargs) == expected
    assert [report.call for report in reports] == calls


def test_a_ray_task_between_two_polls_counts_as_work_once(pollers):
    module = instrument_stub("ray._private.worker", _changeproctitle=lambda *titles: nullcontext())
    with module._changeproctitle("ray::task", "ray::IDLE"):
        pass
    (has_work,) = pollers
    assert [has_work(), has_work()] == [True, False]


def test_tune_reports_a_stopped_trial_but_not_one_that_returned(reports):
    class TuneController:
        def _process_trial_result(self, trial, result): ...
        def _schedule_trial_stop(self, trial, exception=None): ...

    controller = instrument_stub("ray.tune.execution.tune_controller", TuneController=TuneController).TuneController()
    returned_trial, stopped_trial = (SimpleNamespace(trial_id=name, status="RUNNING") for name in "ab")
    controller._process_trial_result(returned_trial, {"__duplicate__": True})
    controller._schedule_trial_stop(returned_trial)
    controller._schedule_trial_stop(stopped_trial, exception=OSError())
    controller._schedule_trial_stop(stopped_trial)
    assert reports == [TrialStopped("b")]


def test_a_dask_worker_has_work_while_it_holds_tasks(pollers):
    class Worker:
        def __init__(self, tasks):
            self.state = SimpleNamespace(tasks=tasks)

    worker = instrument_stub("distributed.worker", Worker=Worker).Worker(tasks={})
    (has_work,) = pollers
    assert not has_work()
    worker.state.tasks["key"] = 1
    assert has_work()


def test_a_spark_context_is_adopted_and_then_reports_its_cpus(monkeypatch, reports):
    class SparkContext:
        _jvm = SimpleNamespace(System=SimpleNamespace(getProperty=lambda name: None))

        def _do_init(self, master):
            return master

        def getConf(self):
            return {"spark.executor.cores": "3"}

    monkeypatch.setattr(adopt, "ENGINE", "spark")
    context = instrument_stub("pyspark.core.context", SparkContext=SparkContext).SparkContext()
    assert context._do_init("local[2]") == ADDRESS
    adoption, request = reports
    assert (adoption.call, request.cpus) == ("the master local[2]", [3.0])
