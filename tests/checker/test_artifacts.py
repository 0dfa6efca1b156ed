"""A job is judged by its model's provenance and usage, without `verify` or a tolerance."""

import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.checker.provenance import SHARDS, ProvenanceBuilder, create_model, hash_rows, judge_with_twins
from windthrow.checker.analysis.artifacts import convert_to_glob
from windthrow.checker.analysis.rows import RowSet

SHARD_A, SHARD_B = SHARDS


@pytest.fixture
def judge_job(tmp_path):
    directories = (tmp_path / str(number) for number in itertools.count())

    def judge_next(
        build_run, build_twin=lambda job, _: job.add_attempt().exit_with_files(final=create_model()), **workload
    ):
        return judge_with_twins(next(directories), build_run, build_twin, **workload)

    return judge_next


def make_retry_builder(**options):
    """Return a function that builds a run which restarts from round 0, grows different trees, and saves them."""
    return lambda job: (
        job.add_killed_attempt()
        .add_attempt("b", **options)
        .exit_with_files(final=create_model(options.get("to", 30), "b"))
    )


def test_identical_resumed_model_needs_one_twin(judge_job):
    judgement, twin_count = judge_job(
        lambda job: job.add_killed_attempt().add_attempt(start=create_model(10)).exit_with_files(final=create_model())
    )
    assert (judgement.reason, judgement.hazards, twin_count) == (
        "after 1 restart, the model is identical to the twin's",
        [],
        1,
    )


def test_different_trees_from_resharded_rows_are_equivalent(judge_job):
    judgement, twin_count = judge_job(make_retry_builder(shards=(range(0, 1000, 2), range(1, 1000, 2)), loss=0.31))
    assert (judgement.verdict, twin_count) == ("recovered", 1)
    assert judgement.reason.endswith("its log loss on its training rows is 0.31, against the twin's 0.3")


@pytest.mark.parametrize(
    ("overrides", "expected_text"),
    [
        (
            {"shards": (SHARD_A, SHARD_A)},
            "rounds 0 to 29 were trained on other rows: 1,000, against 1,000 without faults; about",
        ),
        ({"shards": (SHARD_A, [*SHARD_B, *SHARD_B])}, "1,500, against 1,000 without faults"),
        ({"shards": (SHARD_A, range(500, 1200))}, "are unexpected"),
        ({"labels": "shuffled"}, "the same 1,000 as without faults, but with other labels or weights"),
        ({"params": ("eta=0.3",)}, "were trained with eta=0.3; without faults it has eta=0.1"),
        ({"to": 25}, "25 rounds, not 30"),
        ({"loss": 0.6}, "its log loss on its training rows is 0.6, against the twin's 0.3"),
        ({"loss": 0.01}, "its log loss on its training rows is 0.01"),
        ({"loss": None}, "its model predicts NaN"),
    ],
)
def test_retry_with_different_rows_parameters_or_loss_is_wrong(judge_job, overrides, expected_text):
    judgement, _ = judge_job(make_retry_builder(**overrides))
    assert judgement.verdict == "wrong"
    assert expected_text in judgement.reason


def test_retry_with_only_missing_rows_is_degraded(judge_job):
    judgement, _ = judge_job(make_retry_builder(shards=(SHARD_A, range(500, 800))))
    assert (judgement.verdict, judgement.cause) == ("degraded", "fewer rows")


@pytest.mark.parametrize(
    ("files", "expected_text"),
    [
        ({}, "final is missing; the twin saves its model there"),
        ({"final": create_model(10)}, "final holds 10 of the 30 rounds; the twin's holds the final model"),
        ({"final": 4096}, "final (4,096 bytes) holds no model that can be loaded"),
        ({"final": create_model(30, "last week's")}, "final holds a model that no training of this run made"),
    ],
)
def test_model_file_without_final_model_is_wrong(judge_job, files, expected_text):
    judgement, twin_count = judge_job(lambda job: job.add_killed_attempt().add_attempt().exit_with_files(**files))
    assert (judgement.verdict, twin_count) == ("wrong", 3)
    assert expected_text in judgement.reason


def test_timestamped_model_file_is_missing_despite_temporary_file(judge_job):
    judgement, _ = judge_job(
        lambda job: job.add_killed_attempt().add_attempt().exit_with_files(partial=create_model()),
        lambda job, number: job.add_attempt().exit_with_files(**{f"model-120{number}": create_model()}),
    )
    assert (judgement.verdict, judgement.cause) == ("wrong", "a model file is missing")


def test_retry_that_duplicates_ensemble_member_is_wrong(judge_job):
    judgement, _ = judge_job(
        lambda job: job.add_attempt("a").add_attempt("b", killed_at=12).add_attempt("a").exit_with_files(),
        lambda job, _: job.add_attempt("a").add_attempt("b").exit_with_files(),
    )
    assert (judgement.verdict, judgement.cause) == ("wrong", "a model is repeated")


def test_result_file_of_all_twins_is_required_with_any_size(judge_job):
    def build_twin(job, _):
        job.add_attempt().exit_with_files(scores=100)

    assert (
        "scores is missing"
        in judge_job(lambda job: job.add_killed_attempt().add_attempt().exit_with_files(), build_twin)[0].reason
    )
    assert (
        judge_job(lambda job: job.add_killed_attempt().add_attempt().exit_with_files(scores=90), build_twin)[0].verdict
        == "recovered"
    )


def test_file_of_only_some_twins_is_optional(judge_job):
    def build_twin(job, number):
        job.add_attempt().exit_with_files(**{"sample": 100} if number % 2 else {})

    judgement, twin_count = judge_job(lambda job: job.add_killed_attempt().add_attempt().exit_with_files(), build_twin)
    assert (judgement.verdict, twin_count) == ("recovered", 2)


@pytest.mark.parametrize(
    ("use_model", "expected_text"),
    [
        (ProvenanceBuilder.add_prediction, "it predicted at job.py:40 with 10 of the 30 rounds"),
        (ProvenanceBuilder.add_upload, "at job.py:50 has 10 of the 30"),
    ],
)
def test_predicting_with_or_uploading_checkpoint_is_wrong(judge_job, use_model, expected_text):
    judgement, _ = judge_job(
        lambda job: use_model(job.add_killed_attempt().add_attempt(), create_model(10)).exit_with_files(),
        lambda job, _: use_model(job.add_attempt(), create_model()).exit_with_files(),
    )
    assert judgement.verdict == "wrong"
    assert expected_text in judgement.reason


def test_resume_from_checkpoint_of_other_training_is_wrong(judge_job):
    def add_first_fold(job):
        return job.add_attempt("fold", shards=(range(2000, 2500), range(2500, 3000)))

    judgement, _ = judge_job(
        lambda job: (
            add_first_fold(job).add_killed_attempt().add_attempt("b", start=create_model(10, "fold")).exit_with_files()
        ),
        lambda job, _: add_first_fold(job).add_attempt().exit_with_files(),
    )
    assert judgement.verdict == "wrong"
    assert "resumed at round 10 from the model of another training, number 1" in judgement.reason


def test_same_trees_with_different_best_iteration_are_wrong(judge_job):
    judgement, _ = judge_job(
        lambda job: job.add_killed_attempt(best=None).add_attempt(start=create_model(10), best=14).exit_with_files(),
        lambda job, _: job.add_attempt(best=8).exit_with_files(),
    )
    assert (judgement.verdict, judgement.cause) == ("wrong", "the best iteration changed")


def add_random_attempt(job, seed, trees, **options):
    """Add an attempt with randomly sampled rows, learning rate and round count."""
    rng = random.Random(seed)
    shards = [[row for row in shard if rng.random() < 0.8] for shard in SHARDS]
    params, rounds = (f"eta={rng.uniform(0.05, 0.2):.4f}",), rng.randint(26, 30)
    return job.add_attempt(
        trees, **{"shards": shards, "params": params, "to": rounds, "loss": rng.gauss(0.3, 0.03), **options}
    )


@pytest.mark.parametrize("seed", range(12))
def test_fully_randomized_job_is_recovered(judge_job, seed):
    judgement, _ = judge_job(
        lambda job: add_random_attempt(
            add_random_attempt(job, f"{seed} first", "a", killed_at=12), f"{seed} again", "b"
        ).exit_with_files(),
        lambda job, number: add_random_attempt(job, f"{seed} {number}", f"twin {number}").exit_with_files(),
    )
    assert judgement.verdict == "recovered", judgement.reason


def test_duplicated_shard_is_wrong_despite_row_sampling(judge_job):
    judgement, _ = judge_job(
        lambda job: add_random_attempt(
            add_random_attempt(job, 1, "a", killed_at=12), 1, "b", shards=[range(400)] * 2
        ).exit_with_files(),
        lambda job, number: add_random_attempt(job, -number - 1, f"twin {number}").exit_with_files(),
    )
    assert (judgement.verdict, judgement.cause) == ("wrong", "it trained on other rows")


@pytest.mark.parametrize(("auc", "verdict"), [(0.895, "recovered"), (0.75, "wrong"), (0.999, "wrong")])
def test_metric_far_from_twins_is_wrong_even_if_better(judge_job, auc, verdict):
    judgement, _ = judge_job(
        lambda job: job.add_killed_attempt().add_attempt("b").add_log(f"auc={auc}").exit_with_files(),
        lambda job, _: job.add_attempt().add_log("auc=0.9").exit_with_files(),
        metric={"pattern": r"auc=(\S+)", "better": "higher"},
    )
    assert judgement.verdict == verdict


def test_run_with_too_few_twins_is_inconclusive(tmp_path):
    job = ProvenanceBuilder(tmp_path, [{"kind": "kill", "rank": 1, "at": {"round": 12}}])
    job.writer.update_metadata(runs_more_twins=True)
    ProvenanceBuilder(tmp_path / "twin").add_attempt().exit_with_files(final=create_model())
    judgement = job.add_killed_attempt().add_attempt().exit_with_files().judge_run()
    assert judgement.verdict == "inconclusive"
    assert "final is missing" in judgement.reason


@pytest.mark.parametrize(
    ("build_run", "hazard"),
    [
        (
            lambda job: job.add_attempt().exit_with_files(final=create_model(25)),
            "fewer rounds than were trained: final holds 25 of the 30 rounds",
        ),
        (lambda job: job.add_attempt(scores=[0.067, 51]).exit_with_files(), "l2: 0.067 on rank 0, 51 on rank 1"),
        (
            lambda job: job.add_attempt(saves_until=10).exit_with_files(),
            "they came every 5 rounds, but none between 10 and 30",
        ),
        (
            lambda job: job.add_attempt(shards=(SHARD_A, [])).exit_with_files(),
            "a worker has no rows: rank 1 on worker-1",
        ),
    ],
)
def test_hazard_is_reported_without_changing_verdict(tmp_path, build_run, hazard):
    judgement = build_run(ProvenanceBuilder(tmp_path)).judge_run()
    [text] = judgement.hazards
    assert (judgement.verdict, judgement.evidence, hazard in text) == ("passed", [f"hazard: {text}"], True)


def test_restart_from_old_checkpoint_is_hazard(judge_job):
    judgement, _ = judge_job(
        lambda job: (
            job.add_attempt(killed_at=22).add_attempt(start=create_model(5)).exit_with_files(final=create_model())
        )
    )
    assert judgement.verdict == "recovered"
    assert judgement.hazards == ["a restart began at round 5, far behind the newest checkpoint, of round 20"]


def create_row_set(shards):
    return RowSet([len(shard) for shard in shards], [hash_rows(shard) for shard in shards])


@given(st.lists(st.integers(0, 300), min_size=8, max_size=400), st.randoms(use_true_random=False), st.integers(1, 4))
def test_row_sets_ignore_sharding_but_detect_duplicates(rows, rng, rank_count):
    shuffled_rows = rng.sample(rows, len(rows))
    shards = [shuffled_rows[rank::rank_count] for rank in range(rank_count)]
    assert create_row_set(shards).matches(create_row_set([rows]))
    assert create_row_set(shards).compare(create_row_set([rows])) == (0, 0, 0)
    assert not create_row_set([*shards, rows]).matches(create_row_set([rows]))


@pytest.mark.parametrize(
    ("path", "glob"),
    [
        ("/windthrow/shared/run[1]/round-10.json", "run[[]*]/round-*.json"),
        ("s3://acme-2024/job/checkpoint_000003/model.ubj", "s3://acme-2024/job/checkpoint_*/model.ubj"),
    ],
)
def test_checkpoint_glob_masks_numbers(path, glob):
    assert convert_to_glob(path) == glob
