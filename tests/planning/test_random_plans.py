"""A hunt's random plans, and their shrunk forms, are valid scenarios for the job."""

from dataclasses import replace

from hypothesis import assume, given
from hypothesis import strategies as st

from tests.planning.test_threats import draw_job
from windthrow.faults.order import check_reachability
from windthrow.scenario.spec import Spec
from windthrow.tools.planning.profile import JobProfile, Save
from windthrow.tools.planning.random_plans import MAX_FAULTS, generate_plan, get_size, shrink_plan

JOB = JobProfile("ray", rank_nodes=("worker-0", "worker-1"), rounds=range(30))


def assert_valid(plan, job):
    workload = {"trainer": "xgboost_ray", "retries": int(job.has_retries)}
    spec = Spec.model_validate(
        {"cluster": {"workers": plan.rank_count}, "services": ["s3"], "workload": workload, "faults": plan.faults}
    )
    check_reachability(spec.faults, spec.workload.retries)
    assert 1 <= len(plan.faults) <= MAX_FAULTS
    rounds = [fault["at"]["round"] for fault in plan.faults if "round" in fault["at"]]
    assert rounds == sorted(rounds) and set(rounds) <= set(plan.rounds)
    assert all(fault["at"].get("nth", 0) <= len(job.saves) for fault in plan.faults)
    pairs = [fault["ranks"] for fault in plan.faults if "ranks" in fault]
    assert all((destination - source) % plan.rank_count == 1 for source, destination in pairs), (
        "XGBoost may not connect these ranks"
    )


@given(st.integers(0, 10**6), draw_job(), st.integers(0, 8), st.booleans(), st.booleans())
def test_generated_and_shrunk_plans_are_valid_scenarios(seed, job, node_count, has_retries, is_scalable):
    rank_nodes = tuple(f"worker-{rank}" for rank in range(node_count)) or job.rank_nodes
    assume(len(rank_nodes) > 1)
    job = replace(job, rank_nodes=rank_nodes, has_retries=has_retries)
    for number in range(10):
        plan = generate_plan(seed, number, job)
        assert_valid(plan, job)
        for shrunk_plan in shrink_plan(plan, is_scalable):
            assert_valid(shrunk_plan, job)
            assert get_size(shrunk_plan) < get_size(plan)
            assert is_scalable or (shrunk_plan.rank_count, shrunk_plan.rounds) == (job.rank_count, job.rounds)


def test_plans_are_deterministic_for_a_seed():
    assert generate_plan(1, 1, JOB).faults == [
        {"kind": "kill", "node_of_rank": 0, "replace_after": "3s", "at": {"round": 3}},
        {"kind": "partition", "traffic": "all", "for": "10s", "ranks": [0, 1], "at": {"round": 19}},
    ]
    assert generate_plan(2, 1, JOB) != generate_plan(1, 1, JOB) != generate_plan(1, 2, JOB)


def draw_fault_types(job):
    faults = [fault for number in range(300) for fault in generate_plan(1, number, job).faults]
    return {(fault["kind"], fault.get("node"), "written" in fault["at"]) for fault in faults}


def test_only_applicable_faults_are_drawn():
    capable_job = replace(
        JOB,
        saves=(Save(1, "worker-0", "/windthrow/shared/round-5", "", True),),
        checkpoint_rounds=(5,),
        checkpoint_glob="round-*",
        uploaded_save=1,
        **dict.fromkeys(("writes_to_shared", "writes_to_bucket", "can_be_drained", "has_retries"), True),
    )
    assert draw_fault_types(capable_job) - draw_fault_types(JOB) == {
        ("drain", None, False),
        ("corrupt", None, False),
        ("disk_full", None, False),
        ("kill", "head", False),
        ("kill", "s3", False),
        ("kill", None, True),
    }


def test_no_link_fault_is_drawn_for_ranks_on_one_node():
    fault_types = draw_fault_types(replace(JOB, rank_nodes=("worker-0", "worker-0")))
    assert {kind for kind, _, _ in fault_types} == {"kill", "pause"}


def test_head_save_is_torn_only_if_the_job_has_a_retry():
    job = replace(JOB, saves=(Save(1, "head", "/windthrow/shared/model", "", False),), writes_to_shared=True)
    assert ("kill", None, True) in draw_fault_types(replace(job, has_retries=True)) - draw_fault_types(job)
