"""The probe's reports on the real libraries, on one node without an engine."""

import pytest

from windthrow.node.protocol.reports import Error, FitEnd, FitStart, Report, Round

pytestmark = [pytest.mark.cluster, pytest.mark.slow_in_containers, pytest.mark.xdist_group("probe")]

JOB = """
    import os, numpy, {library}
    x = numpy.random.RandomState(0).normal(size=(200, 3))
    data = lambda: {library}.{matrix}(x, x[:, 0])
    def train(rounds, seed=0, **kwargs):
        return {library}.train({{"seed": seed, "verbosity": 0, "max_depth": 2}}, data(), rounds, **kwargs)
    model = train(4)
    train(2, seed=1, {resume}=train(2))
    def objective(*arguments):
        raise ValueError("no gradient")
    try:
        {custom}
    except ValueError as error:
        answer = str(error)
    if not (child := os.fork()):
        objective = lambda *arguments: os._exit(0)
        {custom}
    os.waitpid(child, 0)
"""
LIBRARIES = {
    "xgboost": {"matrix": "DMatrix", "resume": "xgb_model", "custom": "train(3, obj=objective)"},
    "lightgbm": {
        "matrix": "Dataset",
        "resume": "init_model",
        "custom": "lightgbm.train({'objective': objective, 'verbosity': -1}, data(), 3)",
    },
}


@pytest.fixture(scope="module")
def nodes(start_nodes):
    return start_nodes(workers=1)


@pytest.mark.parametrize("library", LIBRARIES)
def test_probe_reports_fit_start_rounds_and_end_without_side_effects(nodes, library):
    nodes.events.clear()
    # With one thread there is no OpenMP pool, which a forked child could not use.
    job = "\n    import os; os.environ['OMP_NUM_THREADS'] = '1'" + JOB.format(library=library, **LIBRARIES[library])
    assert nodes.run_python("head", job) == "no gradient"

    assert [event for event in nodes.events if isinstance(event, Error)] == []
    starts, rounds, ends = (
        [event for event in nodes.events if type(event) is report_type] for report_type in (FitStart, Round, FitEnd)
    )
    assert [(start.round, start.planned) for start in starts] == [(0, 4), (0, 2), (2, 2), (0, 3), (0, 3)]
    assert {(start.library, start.group, start.rows, start.node) for start in starts} == {(library, None, 200, "head")}
    assert starts[0].params == starts[1].params == starts[2].params, "a seed may differ between a training's attempts"
    assert [report.round for report in rounds] == [0, 1, 2, 3, 0, 1, 2, 3]
    assert [end.how for end in ends] == ["returned", "returned", "returned", "raised", "gone"]
    assert (ends[3].error, ends[0].digest == ends[1].digest) == ("ValueError: no gradient", False)
    assert [end.fit for end in ends] == [start.fit for start in starts]
    assert not any(event.gate for event in nodes.events if isinstance(event, Report)), "without faults, nothing is held"


def test_instrumented_functions_keep_their_signatures(nodes):
    code = """
        import inspect, lightgbm, xgboost
        def unwrap(function):
            while "windthrow_probe" in function.__code__.co_filename:
                function = function.__wrapped__
            return function
        calls = [lightgbm.train, lightgbm.cv, lightgbm.Booster.save_model, xgboost.train, xgboost.Booster.update]
        def get_signature(function):
            spec = inspect.getfullargspec(function)
            return spec.args, spec.defaults, spec.kwonlyargs, bool(spec.varkw)
        answer = [[call is not unwrap(call), get_signature(call) == get_signature(unwrap(call))] for call in calls]
    """
    assert nodes.run_python("head", code) == [[True, True]] * 5


def test_unsupported_library_release_does_not_fail_the_job(nodes):
    nodes.events.clear()
    code = """
        import pathlib, sys
        pathlib.Path("/tmp/old/xgboost").mkdir(parents=True)
        pathlib.Path("/tmp/old/xgboost/core.py").write_text("class Booster: pass")
        sys.path.insert(0, "/tmp/old")
        pathlib.Path("/tmp/old/xgboost/__init__.py").touch()
        import xgboost.core
        answer = xgboost.core.__file__
    """
    assert nodes.run_python("head", code) == "/tmp/old/xgboost/core.py"
    nodes.wait_for_event(
        lambda event: isinstance(event, Error) and "cannot instrument this release of xgboost" in event.message
    )


@pytest.mark.parametrize("is_enabled", [True, False])
def test_large_import_keeps_collector_state_and_collects_earlier_garbage(nodes, is_enabled):
    code = f"""
        import gc, weakref
        gc.collect()
        {"" if is_enabled else "gc.disable()"}
        class Cycle: pass
        cycle = Cycle()
        cycle.self, reference = cycle, weakref.ref(cycle)
        del cycle
        import numpy
        answer = [gc.isenabled(), reference() is None, gc.get_freeze_count()]
    """
    assert nodes.run_python("head", code) == [is_enabled, is_enabled, 0]
