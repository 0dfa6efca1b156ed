"""`windthrow hunt`: shows its progress, and writes each failure's smallest plan as a scenario file."""

import datetime
import random
import time
from pathlib import Path
from typing import Annotated
lazy import json
lazy import tempfile

import typer

from windthrow.cli import options
from windthrow.common.errors import InputError
lazy from windthrow.cli.terminal import Session, Terminal, open_session
lazy from windthrow.engines import TRAINERS
lazy from windthrow.engines.services import HEAD
lazy from windthrow.record.reader import Record
lazy from windthrow.runner.capacity import parse_jobs
lazy from windthrow.runner.tally import EXIT_EXPECTED, EXIT_NO_ANSWER, EXIT_UNEXPECTED
lazy from windthrow.scenario import catalogue
lazy from windthrow.scenario.cells import Cell
lazy from windthrow.scenario.overrides import parse_overrides
lazy from windthrow.scenario.spec import Verdict
lazy from windthrow.tools.planning.profile import build_profile
lazy from windthrow.tools.planning.random_plans import MAX_FAULTS, FaultPlan
lazy from windthrow.tools.search.hunt import Failure, Hunt, PlanRun, apply_plan, summarize_run, write_scenario


def hunt_failures(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="A name, a file, or a built-in trainer.")],
    seed: Annotated[int | None, typer.Option(min=0, metavar="N", help="By default a random seed.")] = None,
    budget: Annotated[str, typer.Option(metavar="TIME", help="The time limit, including shrinking.")] = "10m",
    plans: Annotated[int | None, typer.Option(min=1, metavar="N", help="Try only the first N plans.")] = None,
    case: options.Case = None,
    cell: options.CellPattern = None,
    stack: options.Stack = None,
    with_packages: options.Packages = None,
    backend: options.Backend = None,
    context: options.Context = None,
    jobs: options.Jobs = "auto",
    exact: options.Exact = False,
    results: options.Results = options.DEFAULT_RESULTS,
    as_json: options.Json = False,
) -> None:
    """Try random faults on a job, group the failures, and shrink each to a scenario file."""
    budget_seconds, parallelism = options.parse_timeout("--budget", budget), parse_jobs(jobs)
    seed = random.randrange(10**6) if seed is None else seed
    directory = results / f"hunt-{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S}-{seed}"
    overrides = parse_overrides(stack, with_packages)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if scenario in TRAINERS and scenario not in catalogue.list_scenarios():
            file = Path(temporary_directory, f"{scenario}.yaml")
            workload = {"trainer": scenario, "restarts": MAX_FAULTS, "retries": 1}  # one restart per fault of a plan
            checkpoints = {"checkpoints_in": "shared"} if TRAINERS[scenario].writes_checkpoints else {}
            file.write_text(json.dumps({"workload": workload | checkpoints}))
        else:
            file = catalogue.find_scenario(scenario)
        target_cell = options.load_cell(file, overrides, case, cell)
    with open_session(target_cell, backend, results, Terminal(as_json, is_brief=True), exact) as session:
        parallelism = parallelism or session.capacity.get_parallelism()
        raise typer.Exit(_run_hunt(session, target_cell, directory, seed, budget_seconds, parallelism, plans))


def _run_hunt(
    session: Session, cell: Cell, directory: Path, seed: int, timeout: float, parallelism: int, max_plans: int | None
) -> int:
    start_time = time.monotonic()
    session.echo(f"hunting {cell.id} with --seed {seed}; first, the job without faults")
    [control] = session.run_all([session.prepare_cell(apply_plan(cell, "calm", None))], 1)
    if control.verdict is not Verdict.PASSED:
        session.echo(f"without faults it is {control.verdict}: {control.reason}\nsee {control.dir}", "red")
        return EXIT_NO_ANSWER
    job = build_profile(Record(control.dir))
    if job.rank_count < 2 or set(job.rank_nodes) == {HEAD}:
        raise InputError(f"{cell.path}: {cell.name}: a hunt requires a training with 2 or more ranks on the workers")

    def run_plan(name: str, plan: FaultPlan) -> PlanRun:
        plan_cell = apply_plan(cell, name, plan)
        session.echo(f"{name}: {_describe_plan(cell, plan)}", "dim")
        plan_run = summarize_run(plan, session.run(session.prepare_cell(plan_cell)))
        if not session.cancellation.reason:
            missed_count = len(plan.faults) - len(plan_run.injected_plan.faults)
            note = f", before {missed_count} of its faults were injected" if plan_run.injected_plan != plan else ""
            session.echo(f"{name} is {plan_run.state.label}{note}: {plan_run.reason}")
        return plan_run

    def get_path(failure: Failure) -> Path:
        return directory / f"{failure.state.verdict}-{failure.number}.yaml"

    def save_failure(failure: Failure) -> None:
        directory.mkdir(exist_ok=True)
        write_scenario(cell, failure, seed, get_path(failure))
        session.echo(f"wrote {get_path(failure)}", "bold")

    accepted_verdicts = (Verdict.RECOVERED, Verdict.DEGRADED) if cell.spec.workload.elastic else (Verdict.RECOVERED,)
    hunt = Hunt(job, seed, run_plan, save_failure, session.cancellation, accepted_verdicts)
    try:
        hunt.run(timeout - (time.monotonic() - start_time), parallelism, max_plans)
    finally:
        counts = f"{hunt.run_count} run(s), {hunt.run_count - hunt.answer_count} without an answer"
        session.echo(f"\n--seed {seed}: {counts}; {len(hunt.failures)} distinct failure(s)", "bold")
        for failure in hunt.failures.values():
            session.echo(f"\n{failure.state}, seen {failure.occurrence_count} time(s)", "bold red")
            if best_run := failure.best_run:
                note = "; the hunt ended before it was fully shrunk" if failure.select_next_plan(job) else ""
                session.echo(f"  smallest {_describe_plan(cell, failure.plan)}{note}\n  reason   {best_run.reason}")
                session.echo(f"  scenario {get_path(failure)}\n  record   {best_run.record}")
            else:
                session.echo(f"  not confirmed by a run with all its faults: {_describe_plan(cell, failure.plan)}")
                session.echo(f"  scenario {get_path(failure)}")
    if any(failure.best_run for failure in hunt.failures.values()):
        return EXIT_UNEXPECTED
    return EXIT_EXPECTED if hunt.answer_count and not hunt.failures else EXIT_NO_ANSWER


def _describe_plan(cell: Cell, plan: FaultPlan) -> str:
    faults = "; ".join(map(str, apply_plan(cell, "", plan).spec.faults))
    return f"{faults} ({plan.rank_count} ranks, {len(plan.rounds)} rounds)"
