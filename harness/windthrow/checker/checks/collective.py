"""Checks that the ranks of a training produced one model together."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from windthrow.checker.checks.parameters import parse_assignments
from windthrow.checker.codes import Code
from windthrow.checker.observation import Observation
from windthrow.checker.run import Run
from windthrow.node.protocol.reports import Saved
from windthrow.record.attempts import Fit

_MAX_ESTIMATE_RATIO = 2


def check_collective_formed(run: Run) -> Iterator[Observation]:
    """Check that the workers of a Ray Train group did not each train on their own rows only."""
    fits = run.history.fits.values()
    collective_members = {(fit.node, fit.start.pid) for fit in fits if fit.start.world > 1}
    isolated_fits: dict[int, dict[int, Fit]] = defaultdict(dict)
    for fit in fits:
        if fit.start.team and fit.round_times and (fit.node, fit.start.pid) not in collective_members:
            rank, group_size = fit.start.team
            isolated_fits[group_size][rank] = fit
    for group_size, ranks in isolated_fits.items():
        if group_size > 1 and len(ranks) == group_size and not _is_intentional(run, list(ranks.values())):
            yield Observation(Code.NO_COLLECTIVE, actual=1, expected=group_size)


def _is_intentional(run: Run, fits: list[Fit]) -> bool:
    """Return True if `fits` differ in parameters, share their rows, or have all their models kept by the job."""
    shards = {fit.start.data.features if fit.start.data else None for fit in fits}
    if len({fit.start.params for fit in fits}) > 1 or (len(shards) == 1 and None not in shards):
        return True
    saves = [save for save in run.history.get_events(Saved) if save.by_job and not save.path]
    kept_digests = {save.model.digest for save in saves} | {artifact.model.digest for artifact in run.artifacts.models}
    is_kept = [bool(fit.end and fit.end.digest in kept_digests) for fit in fits]
    return all(is_kept) or not any([*is_kept, *(fit.start.team_has_network for fit in fits)])


def check_rank_models(run: Run) -> Iterator[Observation]:
    for training in (training for training in run.history.current_trainings if training.last_attempt.completing_fit):
        ranks = [rank for rank in training.last_attempt.ended_fits if rank.end.trees]
        ranks.sort(key=lambda rank: rank.fit.start.rank or 0)
        for rank_a, rank_b in itertools.combinations(ranks, 2):
            # Ranks may stop a round apart, so only the trees that both have are compared.
            trees = enumerate(zip(rank_a.end.trees or (), rank_b.end.trees or (), strict=False))
            first_round = next((index for index, (left, right) in trees if left != right), None)
            left, right = rank_a.end.result, rank_b.end.result
            has_other_weights = left and right and left.rounds == right.rounds and left.digest != right.digest
            if first_round is not None or has_other_weights:
                names = [str(rank_a.fit), str(rank_b.fit)]
                yield Observation(Code.RANK_MODELS_DIFFER, ranks=names, round=first_round).attribute_to(run, training)
                return


def check_rank_configs(run: Run) -> Iterator[Observation]:
    for training in run.history.current_trainings:
        fits = [fit for fit in training.last_attempt.fits if fit.capture and fit.start.rows]
        for name, values in parse_assignments(text for fit in fits for text in fit.config).items():
            if len(values) > 1 and not _are_close(values):
                yield Observation(
                    Code.RANK_INPUTS_DIFFER, actual=[*sorted(values)], location=fits[0].start.line, aspect=name
                ).attribute_to(run, training)


def _are_close(values: set[str]) -> bool:
    """Return True for numbers that each rank may have estimated from its own rows, such as a class ratio."""
    try:
        numbers = sorted(map(float, values))
    except ValueError:
        return False
    return numbers[-1] <= _MAX_ESTIMATE_RATIO * numbers[0]
