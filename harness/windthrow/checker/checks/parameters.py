"""Checks that each round was trained with the parameters that it has without faults.

The values are those that the library reports, so aliases, defaults and inherited values all compare as equal.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from windthrow.checker.codes import Code
from windthrow.checker.observation import Categorical, Comparison, Exact, Numeric, Observation
from windthrow.checker.run import Run
from windthrow.record.attempts import Attempt, Training

type Parameters = dict[str, set[str]]
"""Each parameter's values on all ranks."""
_APPROXIMATION_PARAMETERS = {"max_bin", "sketch_eps", "bin_construct_sample_cnt", "subsample_for_bin", "tree_learner"}
"""They trade memory or traffic for precision, as a retry may. The checks of the model's quality show any harm."""


def check_parameters(run: Run) -> Iterator[Observation]:
    # A search chooses later trials from earlier ones, so a fault may legitimately change trials that it never hit.
    is_single = len(run.final_trainings) == 1
    for training in (training for training in run.changed_trainings if training.restart_count or is_single):
        for attempt, round_count in training.count_retained_rounds():
            first_round, controls = attempt.first_round or 0, _select_controls(run, training, attempt)
            actual, *expected = (_get_initial_parameters(entry) for entry in (attempt, *controls))
            # A scheduled parameter has another initial value in each round.
            if any(control.first_round != attempt.first_round for control in controls):
                changes = parse_assignments(text for entry in (attempt, *controls) for text in _get_changes(entry))
                actual = {name: values for name, values in actual.items() if name not in changes}
                expected = [{name: entry[name] for name in entry if name not in changes} for entry in expected]
            for observation in _compare_parameters(actual, expected, (first_round, first_round + round_count - 1)):
                yield observation.attribute_to(run, training)
        # Random parameters have random schedules.
        controls = [counterpart.last_attempt for counterpart in run.get_counterparts(training)]
        if all(control.fit_start.params == training.attempts[0].fit_start.params for control in controls):
            for observation in _compare_schedules(training.last_attempt, controls):
                yield observation.attribute_to(run, training)


def _compare_schedules(attempt: Attempt, controls: list[Attempt]) -> Iterator[Observation]:
    actual, *expected = map(_get_schedule, (attempt, *controls))
    rounds = [number for number in actual if expected and all(number in schedule for schedule in expected)]
    # XGBoost's scheduler sets a round's value after the round before, so a resume's first round may differ.
    rounds = [number for number in rounds if all(schedule[number] != actual[number] for schedule in expected)]
    if len(rounds) > 1:
        values, *control_values = (parse_assignments(schedule[rounds[0]]) for schedule in (actual, *expected))
        yield from _compare_parameters(values, control_values, (rounds[0], rounds[0]))
    final_values = [
        _get_final_parameters(entry) for entry in controls if entry.completed_rounds == attempt.completed_rounds
    ]
    yield from _compare_parameters(_get_final_parameters(attempt), final_values, None)


def _select_controls(run: Run, training: Training, attempt: Attempt) -> list[Attempt]:
    def get_source(entry: Attempt) -> tuple[str, bool]:
        return entry.fit_start.call, all(fit.capture for fit in entry.fits)

    controls = [
        control for control in run.get_control_attempts(training, attempt) if get_source(control) == get_source(attempt)
    ]
    # Some parameters are derived from the rows, and a run on fewer workers has fewer.
    return controls if all(control.fit_start.world == attempt.fit_start.world for control in controls) else []


def _get_initial_parameters(attempt: Attempt) -> Parameters:
    return parse_assignments(text for fit in attempt.fits for text in fit.config)


def _get_changes(attempt: Attempt) -> Iterator[str]:
    return (text for rank in attempt.ended_fits for text in rank.end.changed_params or ())


def _get_schedule(attempt: Attempt) -> dict[int, set[str]]:
    """Return the assignments that precede each round."""
    schedule = defaultdict(set)
    for number, text in (entry.split(" ", 1) for rank in attempt.ended_fits for entry in rank.end.schedule or ()):
        schedule[int(number)].add(text)
    return dict(schedule)


def _get_final_parameters(attempt: Attempt) -> Parameters:
    return _get_initial_parameters(attempt) | parse_assignments(_get_changes(attempt))


def parse_assignments(assignments: Iterable[str]) -> Parameters:
    values = defaultdict(set)
    for name, _, value in (assignment.partition("=") for assignment in assignments):
        values[name].add(value)
    return dict(values)


def _compare_parameters(
    actual: Parameters, expected: list[Parameters], rounds: tuple[int, int] | None
) -> Iterator[Observation]:
    for name in sorted(set(actual).union(*expected) - _APPROXIMATION_PARAMETERS):
        values_by_run = [parameters.get(name, set()) for parameters in (actual, *expected)]
        # A parameter that differs between ranks is derived from each rank's rows.
        if not expected or any(len(values) > 1 for values in values_by_run):
            continue
        value, *controls = (next(iter(values), None) for values in values_by_run)
        if value not in controls and (comparison := _choose_comparison(value, controls, rounds)):
            yield Observation(
                Code.PARAMETERS_CHANGED, comparison, actual=value, expected=controls[0], name=name, rounds=rounds
            )


def _choose_comparison(
    value: str | None, controls: list[str | None], rounds: tuple[int, int] | None
) -> Comparison | None:
    if len(set(controls)) == 1:
        # A job may choose a value at random, but not in the middle of a model.
        is_resumed = bool(rounds and rounds[0])
        return (Exact if is_resumed or None in (value, controls[0]) else Categorical)(value, controls)
    try:
        numbers = [float(str(text)) for text in (value, *controls)]
    except ValueError:
        return None
    return Numeric(numbers[0], numbers[1:], step=all(map(float.is_integer, numbers)))
