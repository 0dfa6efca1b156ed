"""Compares every deliverable with the twins'. A difference is `wrong` if its harm is evident, and else `diverged`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from windthrow.checker.analysis.artifacts import get_display_path
from windthrow.checker.checks.outputs import compare_tables, get_model_context
from windthrow.checker.checks.tables import INDEX, ModelContext, get_tolerance, mark_uncertain
from windthrow.checker.codes import Code
from windthrow.checker.observation import DIFFERS_FROM_TWINS, Exact, Numeric, Observation
from windthrow.checker.run import Run
from windthrow.node.protocol.outputs import TREE_COUNT, Field, OutputRead, Table
from windthrow.node.protocol.reports import Predicted

_RANKING = re.compile(r"(?i)importan|(?<![a-z])(gain|top|rank|best|selected)")
"""Names the result of a sort or an argmax, which a slightly different model may change by any amount."""
_ROUND_COLUMN = re.compile(r"(?i)round|iter|epoch|step|tree")
_PREDICTION_COLUMN = re.compile(r"(?i)pred|score|prob|class|label|^\d+$")
_NUMBERED_NAME = re.compile(r"(^|/)(?!part)[a-z]*[g-z][^/]*[\d#][^/]*$")
_MIN_PREDICTION_ROWS = 50


def check_deliverables(run: Run) -> Iterator[Observation]:
    if run.twins:
        yield from find_differences(run, get_model_context(run))


def find_differences(run: Run, context: ModelContext) -> Iterator[Observation]:
    if not all(entry.artifacts.is_complete for entry in (run, *run.twins)):
        return
    first_twin = run.twins[0]
    for name, expected in first_twin.artifacts.deliverables.items():
        # The last checkpoint of a series may be written after the training.
        if any(map(first_twin.artifacts.is_checkpoint, expected)):
            continue
        matches = [entry.artifacts.match_deliverables(name, expected) for entry in (run, *run.twins)]
        for actual, *counterparts in zip(*matches, strict=True):
            twin_reads = list(filter(None, counterparts))
            if len(twin_reads) < len(counterparts) or run.spec.workload.is_ignored(twin_reads[0].output):
                continue
            if actual and (actual.size or not twin_reads[0].size):
                yield from _compare_contents(run, [actual, *twin_reads], context)
            else:
                yield from _explain_absence(first_twin, twin_reads[0], actual, name in run.artifacts.deliverables)


def _explain_absence(twin: Run, read: OutputRead, actual: OutputRead | None, has_kind: bool) -> Iterator[Observation]:
    """`actual` is empty or None. `has_kind` is True if the run has some file whose name differs only by numbers."""
    ended_fraction, path = twin.artifacts.get_ended_fraction(read), get_display_path(read.output)
    if ended_fraction and not twin.artifacts.has_model(read):
        observation = Observation(Code.FILE_MISSING, DIFFERS_FROM_TWINS, location=path, is_empty=bool(actual))
        yield mark_uncertain(observation, ended_fraction < 1 or not read.size or (has_kind and not actual))


def _compare_contents(run: Run, reads: list[OutputRead], context: ModelContext) -> Iterator[Observation]:
    """The run's is the first of `reads`, and the twins' follow."""
    actual, expected, twin = reads[0], reads[1], run.twins[0]
    path, ended_fraction = get_display_path(actual.output), twin.artifacts.get_ended_fraction(expected)
    if not ended_fraction:  # it precedes every model, unless the probe saw no training
        context = replace(context, has_other_models=not run.final_trainings)
    is_early = run.artifacts.get_ended_fraction(actual) < ended_fraction == 1
    problem = next(filter(None, (read.exceeded_limit or read.damage for read in reversed(reads))), None)
    if problem and actual.digest != expected.digest and not twin.artifacts.has_model(expected):
        yield _observe_problem(problem, reads)
    if problem and not (actual.tables and expected.tables):
        return
    if not expected.tables or any(field.name for field in actual.fields):
        yield from _compare_fields(run, reads, replace(context, has_other_models=False) if is_early else context)
        return
    predictions = [table for table in expected.tables if ended_fraction and _holds_predictions(twin, table)]
    is_explained = context.has_other_models and _RANKING.search(path) and not (predictions or is_early)
    if actual.digest != expected.digest and not is_explained:
        for observation in compare_tables(actual, reads[1:], context):
            is_harmful = any(_is_harmful(observation, table, context) for table in predictions)
            observation.follows_model |= not is_harmful
            yield mark_uncertain(observation, not is_harmful)


def _observe_problem(problem: str, reads: list[OutputRead]) -> Observation:
    path, size = get_display_path(reads[0].output), reads[0].size
    if any(read.damage for read in reads[1:]) or problem != reads[0].damage:
        return Observation(Code.COMPARISON_INCOMPLETE, template="output_too_large", actual=problem, location=path)
    return Observation(
        Code.OUTPUT_UNREADABLE, DIFFERS_FROM_TWINS, actual=problem, location=path, exists=True, size=size
    )


def _holds_predictions(twin: Run, table: Table) -> bool:
    """Return False for a table that may have one row for each round, trial or feature."""
    round_count = sum(training.last_attempt.completed_rounds for training in twin.history.trainings)
    has_rounds = any(_ROUND_COLUMN.search(column.name) for column in table.columns)
    is_long = table.rows > max(round_count + 1, _MIN_PREDICTION_ROWS)
    return bool(twin.history.get_first(Predicted)) and is_long and not has_rounds and "importan" not in table.name


def _is_harmful(observation: Observation, table: Table, context: ModelContext) -> bool:
    """Return True if `observation` shows that predictions are missing, duplicated or in the wrong rows."""
    details, actual = observation.details, observation.actual
    if observation.code is Code.OUTPUT_ROWS_MISSING and isinstance(actual, int):
        return actual < table.rows - (get_tolerance(table.rows) if context.has_other_models else 0)
    if "column" not in details:
        # Each run of a retried job may write a whole table under a new name.
        return bool(details.get("has_duplicates")) and not _NUMBERED_NAME.search(table.name)
    key = details.get("key")
    may_be_reordered = isinstance(key, tuple) and all(map(INDEX.fullmatch, key)) and len(table.columns) > 2
    is_prediction = _PREDICTION_COLUMN.search(str(details["column"])) or len(table.columns) <= 2
    is_displaced = details.get("is_permuted") or isinstance(observation.comparison, Numeric)
    return bool(is_prediction and is_displaced and not may_be_reordered)


def _compare_fields(run: Run, reads: list[OutputRead], context: ModelContext) -> Iterator[Observation]:
    path, documents = get_display_path(reads[0].output), [_index_fields(read) for read in reads]
    for key in documents[0] | documents[1]:
        fields, (name, _) = [document.get(key) for document in documents], key
        actual, expected = fields[:2]
        if actual and expected and (actual.target or "/" in expected.target) and expected.target:
            yield from _compare_pointers(run, path, actual, expected, context)
            continue
        digests = [field.digest if field else None for field in fields]
        if digests[0] == digests[1] or (context.has_other_models and _RANKING.search(f"{path} {name}")):
            continue
        numbers = [field.number for field in fields if field and field.number is not None]
        has_numbers, is_tree_count = len(numbers) == len(fields), name == TREE_COUNT and not context.round_difference
        may_vary = context.has_other_models and (context.twins_differ or len(set(digests[1:])) == 1)
        observation = Observation(
            Code.OUTPUT_VALUES_CHANGED,
            Exact(digests[0], digests[1:]),
            template="field_changed",
            actual=numbers[0] if has_numbers else None,
            expected=numbers[1] if has_numbers else None,
            location=path,
            follows_model=True,
            name=name,
            change="lacks" if not actual else "differs in" if expected else "adds",
        )
        if has_numbers and may_vary and not is_tree_count:
            observation.comparison = Numeric(numbers[0], numbers[1:], get_tolerance(numbers[1]))
        yield mark_uncertain(observation, context.has_other_models or not is_tree_count)


def _index_fields(read: OutputRead) -> dict[tuple[str, int], Field]:
    """Return the fields by their name, and by their index among those with that name."""
    counts, fields = Counter[str](), {}
    for field in read.fields:
        fields[field.name, counts[field.name]] = field
        counts[field.name] += 1
    return fields


def _compare_pointers(
    run: Run, path: str, actual: Field, expected: Field, context: ModelContext
) -> Iterator[Observation]:
    """Compare the models that two fields name. The names themselves may differ, as those of versions do."""
    model, twin_model = run.artifacts.find_model(actual.target), run.twins[0].artifacts.find_model(expected.target)
    is_unfinished = bool(model and (model.gap or (model.training and model.training.is_unfinished)))
    is_stale = bool(twin_model and not twin_model.gap and is_unfinished)
    is_other = not (model and twin_model and (context.has_other_models or model.model == twin_model.model))
    if is_stale or is_other:
        observation = Observation(
            Code.MODEL_FILE_STALE if model else Code.MODEL_FILE_MISSING,
            DIFFERS_FROM_TWINS,
            template="pointer_changed",
            actual=get_display_path(model.path) if model else None,
            location=path,
            origin=model.origin if model and is_stale else None,
        )
        yield mark_uncertain(observation, not is_stale and (model is not None or actual.digest != expected.digest))
