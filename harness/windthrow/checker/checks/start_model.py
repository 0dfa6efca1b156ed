"""Checks that a training resumed from its own checkpoint, and kept its base model."""

import itertools
from collections.abc import Hashable, Iterator

from windthrow.checker.codes import Code
from windthrow.checker.observation import Exact, Observation
from windthrow.checker.run import Run
from windthrow.record.attempts import Attempt, Training


def check_start_model(run: Run) -> Iterator[Observation]:
    for training in run.changed_trainings:
        observation = next(_check_restarts(run, training), None) or _compare_base_models(run, training)
        yield observation.attribute_to(run, training)


def _check_restarts(run: Run, training: Training) -> Iterator[Observation]:
    """Check that each restart of `training` resumed from a model that it produced. This needs no twin."""
    for index, attempt in enumerate(training.attempts):
        predecessors = [candidate for candidate in training.attempts[:index] if candidate.first_round is not None]
        if not ((start_model := attempt.fit_start.start_model) and predecessors):
            continue
        ancestors = [*predecessors, *run.lineage.get_ancestors(predecessors[0])]
        models = [ancestor.fit_start.start_model for ancestor in ancestors if ancestor.fit_start.start_model]
        models += [save.model for ancestor in ancestors for fit in ancestor.fits for save in fit.saves]
        key = (start_model.lineage, start_model.rounds)
        digests = {model.digest for model in models if (model.lineage, model.rounds) == key}
        if digests and start_model.digest not in digests:
            yield Observation(Code.WRONG_START_MODEL, template="checkpoint_altered", actual=start_model.rounds)
        elif not (digests or set(run.lineage.get_producers(start_model, attempt)) & set(ancestors)):
            yield _observe_start(run, attempt, start_model.rounds)


def _compare_base_models(run: Run, training: Training) -> Observation:
    base_model, attempt = _find_base_model(run, training.last_attempt)
    counterparts = {twin: pairs[training] for twin, pairs in run.pairings.items() if training in pairs}
    controls = [_find_base_model(twin, counterpart.last_attempt) for twin, counterpart in counterparts.items()]
    if run.is_fault_free(first_attempt := training.attempts[0]) and first_attempt.first_round is not None:
        controls.append(_find_base_model(run, first_attempt))
    observation = _observe_start(run, attempt, attempt.first_round or 0)
    observation.comparison = Exact(base_model, [model for model, _ in controls])
    observation.expected = next((control.first_round or 0 for _, control in controls), None)
    return observation


def _find_base_model(run: Run, attempt: Attempt) -> tuple[Hashable, Attempt]:
    """Return the base model of `attempt`, from outside its training, and the attempt that started from it."""
    for child, parent in itertools.pairwise([attempt, *run.lineage.get_ancestors(attempt)]):
        is_same_training = run.lineage.training_by_attempt[parent] is run.lineage.training_by_attempt[child]
        has_same_parameters = parent.fit_start.params == child.fit_start.params
        if not (is_same_training or (has_same_parameters and parent.feature_checksum == child.feature_checksum)):
            return "another training", child
        attempt = parent
    start_model = attempt.fit_start.start_model
    return start_model and start_model.digest, attempt


def _observe_start(run: Run, attempt: Attempt, start_round: int) -> Observation:
    number = path = None
    if (model := attempt.fit_start.start_model) and (producers := run.lineage.get_producers(model, attempt)):
        number = run.history.trainings.index(run.lineage.training_by_attempt[producers[-1]]) + 1
        saves = (save for fit in producers[-1].fits for save in fit.saves if save.model.lineage == model.lineage)
        path = next((save.path.rpartition("/")[2] for save in saves if save.path), None)
    return Observation(Code.WRONG_START_MODEL, actual=start_round, location=path, source_training=number)
