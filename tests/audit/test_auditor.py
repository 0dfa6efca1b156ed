"""Complete audits, with a fake for the function that runs a job on a cluster."""

import datetime
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.record_builder import RecordBuilder
from windthrow import stacks
from windthrow.checker import Code, judge, judge_record
from windthrow.checker.checks import select_checks
from windthrow.checker.codes import INHERENT_CODES
from windthrow.checker.observation import Observation
from windthrow.cluster import backends
from windthrow.node.protocol.reports import ClusterRequest, FitStart, ResourceRequest, Round
from windthrow.record.reader import Record
from windthrow.runner import lifecycle, single_run, twin
from windthrow.runner.batch import Batch, Observer
from windthrow.runner.cancellation import StopReason
from windthrow.tools.audit import control_run, output
from windthrow.tools.audit.auditor import Auditor
from windthrow.tools.audit.results import Findings, Outcome
from windthrow.tools.audit.target import Options, load_target

PINS = "ray==2.9.3\nlightgbm==4.6.0\n"


@pytest.fixture
def audit(tmp_path, monkeypatch):
    """`audit.run(run_job)` calls `run_job(spec, queue)` for each run, and `audit.findings` has the results."""
    monkeypatch.setenv("WINDTHROW_CACHE", str(tmp_path / "cache"))
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    Path("train.py").write_text("import ray, lightgbm\n")
    for module in (stacks, control_run):
        monkeypatch.setattr(module, "resolve_stack", lambda *args, **kwargs: stacks.Lock("3.11", "x86_64", PINS))
    monkeypatch.setattr(backends, "select_backend", lambda name: "local")
    monkeypatch.setattr(backends.get_backend("local"), "remove_orphans", list)
    findings = Findings(job="train.py", folder=Path.cwd(), command="", started=datetime.datetime.now(datetime.UTC))
    batch = Batch("local", tmp_path / "results", Observer())

    def run_audit(run_job, only=(), on_answer=lambda row, result: None, buckets=()):
        def run_on_new_cluster(setup, queue, *args):
            with lifecycle.finalize_record(queue):
                run_job(setup.cell.spec, queue)

        for module in (single_run, twin):
            monkeypatch.setattr(module, "run_on_new_cluster", run_on_new_cluster)
        reporter = SimpleNamespace(log_status=print, show_answer=on_answer, show_progress=lambda *args: None)
        target = load_target("train.py", [], Options(buckets=buckets))
        Auditor(target, findings, batch, tmp_path / "results", reporter).run(only, 600, 2)

    def get_row(name):
        return next(row for row in findings.rows if row.threat == name)

    return SimpleNamespace(run=run_audit, findings=findings, get_row=get_row, cancellation=batch.cancellation)


def fail_under_faults(spec, queue):
    builder = RecordBuilder(None, writer=queue.writer)
    if spec.faults:
        builder.add_failed_attempt(at=5).exit_job(1)
    else:
        builder.add_training().exit_job()


def wait_until_stopped(queue):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        list(queue.take_events())


def test_dependent_threat_is_planned_from_worker_lost_result(audit):
    audit.run(fail_under_faults, only=["second_failure"])
    assert audit.get_row("worker_lost").outcome is Outcome.FAILS
    assert audit.get_row("second_failure").reason == "it does not recover from the first failure"
    assert audit.get_row("link_reset").reason == "`--only` excludes it"


def test_dependent_threat_is_skipped_if_worker_lost_has_no_answer(audit):
    def run_job(spec, queue):
        if spec.faults:
            raise OSError("no node started")
        fail_under_faults(spec, queue)

    audit.run(run_job, only=["second_failure"])
    assert audit.get_row("worker_lost").outcome is Outcome.NO_ANSWER
    assert audit.get_row("second_failure").reason == "it depends on worker_lost, which has no answer"


def test_expired_budget_keeps_answers_and_writes_remaining_scenarios(audit):
    def run_job(spec, queue):
        if spec.faults and spec.faults[0].kind == "blackhole":
            wait_until_stopped(queue)
        fail_under_faults(spec, queue)

    audit.run(run_job, on_answer=lambda row, _: row.threat == "worker_lost" and audit.cancellation.set_budget(0))
    assert audit.get_row("worker_lost").outcome is Outcome.FAILS
    for row in map(audit.get_row, ("link_silent", "head_lost")):
        assert (row.outcome, row.reason, row.scenario.exists()) == (Outcome.NOT_TRIED, StopReason.BUDGET, True)


def test_interrupt_is_the_reason_of_untried_threats(audit):
    def raise_interrupt(row, result):
        if row.threat != "none":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit.run(fail_under_faults, on_answer=raise_interrupt)
    assert (len(audit.findings.tried_rows), audit.get_row("head_lost").reason) == (1, StopReason.INTERRUPT)


def test_job_that_requests_gpus_gets_logical_ones(audit):
    def run_job(spec, queue):
        queue.put(ResourceRequest([0.0, 0.0], gpus=2, resources=[("GPU", 1), ("GPU", 1)]))
        if spec.cluster.resources != {"GPU": 1}:
            wait_until_stopped(queue)
        fail_under_faults(spec, queue)

    audit.run(run_job, only=["worker_lost"])
    assert audit.get_row("worker_lost").outcome is Outcome.FAILS
    assert "NCCL and GPU memory were not tested" in audit.findings.answer


def test_cluster_gets_settings_of_job_and_lists_the_rest(audit):
    variable = "DASK_DISTRIBUTED__WORKER__MEMORY__SPILL"
    specs = []

    def run_job(spec, queue):
        specs.append(spec)
        queue.put(ClusterRequest(8, 1, 400_000_000, [], [(variable, "False")], ["processes"], True))
        if not spec.cluster.memory_limit:
            wait_until_stopped(queue)
        fail_under_faults(spec, queue)

    audit.run(run_job, only=["worker_lost"])
    cluster = specs[1].cluster
    assert (cluster.workers, cluster.cpus, cluster.memory_limit) == (4, 1, 800_000_000)
    assert specs[1].workload.env == {variable: "False"}
    expected = "n_workers=8 (here 4), memory_limit=400,000,000 (here 800,000,000), processes"
    assert audit.findings.set_up["not applied"] == expected


def test_job_that_scales_up_keeps_the_larger_cluster(audit):
    def run_job(spec, queue):
        for worker_count in (2, 4):
            queue.put(ClusterRequest(worker_count, None, None, [], [], [], False))
        if spec.cluster.workers == 2:
            wait_until_stopped(queue)
        fail_under_faults(spec, queue)

    audit.run(run_job, only=["worker_lost"])
    assert audit.get_row("worker_lost").outcome is Outcome.FAILS
    assert "4 workers" in audit.findings.set_up["engine"]


def test_long_job_is_audited_on_a_sample(audit):
    def run_job(spec, queue):
        if not spec.workload.sample:
            queue.put(FitStart("xgboost", "", "group", 0, 2, 1, 0, 2000, rows=1_000_000).set_time(time.monotonic()))
            queue.put(Round(9).set_time(time.monotonic() + 6))
            wait_until_stopped(queue)
        builder = RecordBuilder(None, writer=queue.writer)
        if spec.faults:
            builder.add_failed_attempt(at=5).exit_job(1)
        else:
            fits = builder.start_attempt(is_sampled=True)
            builder.add_rounds(fits, 30).end_fits(fits).exit_job()

    audit.run(run_job, only=["worker_lost"])
    assert audit.get_row("worker_lost").outcome is Outcome.FAILS
    assert audit.findings.answer.endswith(
        "Each fit trained on a sample of 0.5% of its rows. The one-worker check did not run."
    )


def recover_until(last_survived_round, spec, queue):
    builder = RecordBuilder(None, writer=queue.writer)
    if spec.faults:
        builder.add_failed_attempt(at=spec.faults[0].at.round)
        if spec.faults[0].at.round > last_survived_round:
            return builder.exit_job(1)
    return builder.add_training().exit_job()


@pytest.mark.parametrize(
    ("last_round", "outcome", "text"),
    [(29, Outcome.SURVIVES, "; likewise in the last round"), (28, Outcome.FAILS, "in the last round: ")],
)
def test_survived_threat_is_repeated_at_later_moments(audit, last_round, outcome, text):
    moments = []
    audit.run(partial(recover_until, last_round), ["worker_lost"], lambda row, _: moments.append(row.moment))
    row = audit.get_row("worker_lost")
    assert (row.outcome, text in row.reason, moments.count("in_the_last_round")) == (outcome, True, 1)


def test_moment_that_budget_omits_leaves_threat_unanswered(audit):
    def end_budget(row, result):
        if row.threat == "worker_lost":
            audit.cancellation.set_budget(0)

    audit.run(partial(recover_until, 29), ["worker_lost"], end_budget)
    assert "was not tried in the last round" in audit.get_row("worker_lost").reason
    assert audit.findings.get_exit_status(strict=False) == 3


def test_fault_that_interrupts_nothing_is_not_survived(audit):
    def run_job(spec, queue):
        builder = RecordBuilder(None, writer=queue.writer)
        fits = builder.start_attempt()
        if spec.faults:
            builder.inject_fault()
        builder.add_rounds(fits, 30).end_fits(fits).exit_job()

    audit.run(run_job, only=["link_reset"])
    assert audit.get_row("link_reset").outcome is Outcome.DOES_NOT_APPLY


def test_expired_budget_cancels_control_run_with_advice(audit):
    def run_job(spec, queue):
        audit.cancellation.set_budget(0)
        wait_until_stopped(queue)

    audit.run(run_job)
    assert audit.findings.without_faults.reason == f"the run was stopped: {StopReason.BUDGET}"
    assert "larger `--budget`" in audit.findings.advice


def test_control_run_is_retried_on_a_large_enough_cluster(audit):
    worker_counts = []

    def run_job(spec, queue):
        worker_counts.append(spec.cluster.workers)
        queue.put(ResourceRequest([1.0] * 3, spread="always"))
        list(queue.take_events())
        fail_under_faults(spec, queue)

    audit.run(run_job, only=["worker_lost"])
    assert (worker_counts[:2], audit.findings.without_faults.outcome) == ([2, 3], Outcome.SURVIVES)
    assert sorted(worker_counts[2:]) == [1, 3]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("FileNotFoundError: No such file or directory: '/data/my rows.csv'", "`--mount '/data/my rows.csv'="),
        ("ModuleNotFoundError: No module named 'sklearn.metrics'", "Add `--with scikit-learn`"),
        ("NoCredentialsError: Unable to locate credentials", "Add `--bucket BUCKET=DIR`"),
        ("FileNotFoundError: No such file or directory: '/windthrow/shared/gs/acme/a.csv'", "`--bucket gs://acme=DIR`"),
        ("OSError: abfss://raw@acme.dfs.core.windows.net/*.csv resolved to no files", "`--bucket abfs://raw=DIR`"),
        ("AnalysisException: Path does not exist: file:/windthrow/shared/gs/acme/a.", "cannot see gs://acme/a. "),
        ("ImportError: Please install gcsfs to access Google Storage", "`--bucket gs://NAME=DIR`"),
        ("google.auth.exceptions.DefaultCredentialsError: not found", "not google-cloud-storage or azure-storage"),
        ("azure.core.exceptions.ServiceRequestError: Name or service not known", "Azure SDK"),
        ("OSError: Network is unreachable", "tried to reach another machine"),
    ],
)
def test_startup_error_suggests_the_missing_option(audit, error, expected):
    audit.run(lambda spec, queue: RecordBuilder(None, writer=queue.writer).add_log(error).exit_job(1))
    assert (expected in audit.findings.advice, audit.findings.without_faults.outcome) == (True, Outcome.NO_ANSWER)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("FileNotFoundError: data/rows.parquet", "`--bucket abfs://data=DIR`"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'data/rows.parquet'", "`--mount data/rows.parquet="),
    ],
)
def test_missing_object_is_distinguished_from_local_file(audit, error, expected):
    audit.run(
        lambda spec, queue: RecordBuilder(None, writer=queue.writer).add_log(error).exit_job(1),
        buckets=["az://data"],
    )
    assert expected in audit.findings.advice
    assert "shared directories replace abfs://data" in audit.findings.set_up["stores"]


def train_with_loss(spec, queue, distributed_loss=0.4):
    """Recover from any fault. One worker reaches a loss of 0.4."""
    builder, world = RecordBuilder(None, writer=queue.writer), spec.cluster.workers
    if spec.faults:
        builder.add_failed_attempt(at=5)
    fits = builder.start_attempt(world=world, rows=1000 // world)
    loss = {"kind": "loss", "name": "log loss", "value": 0.4 if world == 1 else distributed_loss, "untrained": 1}
    return builder.add_rounds(fits, 30).end_fits(fits, loss=loss)


@pytest.mark.parametrize(("loss", "run_count", "exit_status"), [(0.45, 1, 0), (0.8, 3, 1)])
def test_one_worker_runs_are_repeated_only_for_material_difference(audit, loss, run_count, exit_status):
    audit.run(lambda spec, queue: train_with_loss(spec, queue, loss).exit_job(), only=["worker_lost"])
    assert len(Record(audit.findings.without_faults.record).one_worker_runs) == run_count
    assert (audit.findings.get_exit_status(strict=False), audit.findings.skipped_checks) == (exit_status, {})


def test_worse_than_one_worker_is_in_answer_page_and_record(audit, tmp_path):
    answers = []
    audit.run(
        lambda spec, queue: train_with_loss(spec, queue, 0.8).exit_job(),
        only=["worker_lost"],
        on_answer=lambda row, result: answers.append((row.threat, result.verdict)),
    )
    assert sorted(answers) == [("none", "wrong"), ("worker_lost", "recovered"), ("worker_lost", "recovered")]
    assert audit.findings.answer.startswith(
        "No: it delivers a wrong model even without faults. Apart from that, it survives the only threat tested."
    )
    record = Record(audit.findings.without_faults.record)
    assert judge_record(record).model_dump(mode="json") == record.metadata["judgement"]
    assert judge_record(record).findings[0].code is Code.WORSE_THAN_ONE_WORKER
    output.write_audit(audit.findings, tmp_path)
    for name in (output.HTML_FILE, output.MD_FILE):
        assert "on one worker (100% worse)" in (tmp_path / name).read_text()


def test_job_that_needs_two_workers_is_not_blamed(audit):
    audit.run(
        lambda spec, queue: train_with_loss(spec, queue).exit_job(int(spec.cluster.workers == 1)), only=["worker_lost"]
    )
    assert (audit.findings.without_faults.outcome, audit.findings.get_exit_status(strict=False)) == (
        Outcome.SURVIVES,
        0,
    )
    assert audit.findings.answer.endswith("The one-worker check did not run.")


def test_suspect_shards_without_one_worker_run_have_no_answer(audit):
    def run_job(spec, queue):
        builder = train_with_loss(spec, queue)
        builder.add_event("shards_suspect", subject="").exit_job(int(spec.cluster.workers == 1))

    audit.run(run_job, only=["worker_lost"])
    findings = audit.findings
    assert (findings.without_faults.outcome, findings.get_exit_status(strict=False)) == (Outcome.NO_ANSWER, 3)
    assert "did not finish on one worker" in findings.skipped_checks["one-worker check"]


@pytest.mark.parametrize(
    ("round_count", "outcome"), [(12, Outcome.SURVIVES), (20, Outcome.NO_ANSWER)], ids=["stopped earlier", "missed"]
)
def test_missed_late_fault_is_excused_only_if_its_round_was_not_reached(audit, round_count, outcome):
    def run_job(spec, queue):
        builder, is_late = RecordBuilder(None, writer=queue.writer), spec.faults and spec.faults[0].at.round > 12
        if spec.faults and not is_late:
            builder.add_failed_attempt(at=spec.faults[0].at.round)
        fits = builder.start_attempt(early_stopping=True)
        builder.add_rounds(fits, round_count if is_late else 20).end_fits(fits).exit_job()

    audit.run(run_job, only=["worker_lost"])
    assert audit.get_row("worker_lost").outcome is outcome


@pytest.mark.parametrize(("buckets", "outcome"), [([], Outcome.FAILS), (["gs://data"], Outcome.NO_ANSWER)])
def test_failure_in_trainer_is_not_blamed_on_job_with_substitute(audit, buckets, outcome):
    def run_job(spec, queue):
        builder = RecordBuilder(None, writer=queue.writer).add_event(
            "trainer_called", trainer="ray_train", line="a.py:1"
        )
        builder.add_log("ValueError: bad argument").exit_job(1)

    audit.run(run_job, buckets=buckets)
    assert audit.findings.without_faults.outcome is outcome


def test_audit_continues_after_skipped_check_and_names_it(audit):
    def run_job(spec, queue):
        train_with_loss(spec, queue).add_event("check_skipped", check="metric check", reason="no rows").exit_job()

    audit.run(run_job, only=["worker_lost"])
    assert (audit.findings.without_faults.outcome, audit.get_row("worker_lost").outcome) == (
        Outcome.NO_ANSWER,
        Outcome.SURVIVES,
    )
    assert audit.findings.skipped_checks == {"metric check": "no rows"}
    assert audit.findings.answer.startswith("So far") and audit.findings.answer.endswith("metric check did not run.")
    assert audit.findings.get_exit_status(strict=False) == 3


@pytest.mark.parametrize("code", sorted(INHERENT_CODES - {Code.CHECKS_SKIPPED}))
def test_threats_show_only_what_fault_adds_to_inherent_finding(audit, monkeypatch, code):
    def check_always(run):
        yield Observation(code, template="nan_predictions")

    monkeypatch.setattr(judge, "select_checks", lambda run: [*select_checks(run), check_always])
    audit.run(lambda spec, queue: train_with_loss(spec, queue).exit_job(), only=["worker_lost"])
    findings = audit.findings
    expected = Outcome.WRONG if code.verdict == "wrong" else Outcome.DIVERGED
    assert (findings.without_faults.outcome, findings.without_faults.remedies) == (expected, [])
    assert (audit.get_row("worker_lost").outcome, findings.get_exit_status(strict=False)) == (Outcome.SURVIVES, 1)


def test_one_worker_runs_stop_if_difference_stays_unconfirmed(audit):
    def run_job(spec, queue):
        if spec.workload.env.get("WINDTHROW_ONE_WORKER", "1") == "1":
            train_with_loss(spec, queue, 0.8).exit_job()
        else:
            RecordBuilder(None, writer=queue.writer).add_training(world=1, rows=10).exit_job()

    audit.run(run_job, only=["worker_lost"])
    assert len(Record(audit.findings.without_faults.record).one_worker_runs) == 9
    assert "too few runs" in audit.findings.skipped_checks["one-worker check"]
