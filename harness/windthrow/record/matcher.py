"""Decides which trainings are the same, by ranked rules over their identities."""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from windthrow.node.protocol.provenance import sum_buckets
from windthrow.record.attempts import Training

_NUMERIC_VALUE = re.compile(r"=[-+\d.e]+$")


class TrainingIdentity(NamedTuple):
    """The fields that a rule can compare. None is an unknown value."""

    library: str
    is_local: bool
    world_size: int
    params: str
    params_template: Hashable
    """The parameters without their numeric values."""
    target: int | None
    row_count: int | None
    features: int | None
    row_checksum: tuple[int, ...]
    """Unlike `features`, it covers the labels."""
    resume_round: int | None
    is_broken: bool
    digest: str | None


def get_identity(training: Training, attempt_index: int = 0) -> TrainingIdentity:
    """Take `target` and `digest` from `training`, and all other fields from its attempt at `attempt_index`."""
    attempt = training.attempts[attempt_index]
    start = attempt.fit_start
    return TrainingIdentity(
        library=start.library,
        is_local=not attempt.is_distributed,
        world_size=start.world,
        params=start.params,
        params_template=tuple(_NUMERIC_VALUE.sub("", text) for text in start.params_text or ()) or start.params,
        target=training.target_rounds,
        row_count=attempt.row_count,
        features=attempt.feature_checksum,
        row_checksum=sum_buckets(fit.start.data for fit in attempt.fits if fit.start.data),
        resume_round=attempt.first_round or None,
        is_broken=not (attempt.is_running or attempt.completing_fit),
        digest=training.digest,
    )


class Rule(NamedTuple):
    equal_fields: tuple[str, ...]
    required_fields: tuple[str, ...] = ()
    """The fields that must be true, or known, in a candidate."""
    attempt_index: int = 0
    """The attempt that identifies a training."""

    def get_key(self, identity: TrainingIdentity) -> Hashable:
        return tuple(getattr(identity, name) for name in self.equal_fields)


_SAME_INPUT = Rule(("params", "features"), required_fields=("features",))
_EXACT_RULES = (Rule(("digest",), required_fields=("digest",)), Rule(("params", "features", "target"), ("features",)))
_INPUT_RULES = (_SAME_INPUT, _SAME_INPUT._replace(attempt_index=-1))
_WEAK_RULES = (Rule(("params", "target")), Rule(("params",)), Rule(("features",), ("features",)), Rule(("library",)))


class Matcher:
    """Indexes `candidates` by each rule's key on first use, so that thousands of trainings match in linear time."""

    def __init__(self, candidates: Sequence[Training]) -> None:
        self.claimed: set[Training] = set()
        self.get_identity = functools.cache(get_identity)
        self._candidates = candidates
        self._tables: dict[Rule, dict[Hashable, list[int]]] = {}

    def find_matches(self, rule: Rule, identity: TrainingIdentity, start: int = 0) -> Iterator[int]:
        """Yield the indexes, from `start` on, of the candidates that match `identity` and are not in `claimed`."""
        if rule not in self._tables:
            self._tables[rule] = defaultdict(list)
            for index, candidate in enumerate(self._candidates):
                candidate_identity = self.get_identity(candidate, rule.attempt_index)
                if all(getattr(candidate_identity, name) for name in rule.required_fields):
                    self._tables[rule][rule.get_key(candidate_identity)].append(index)
        indexes = self._tables[rule][rule.get_key(identity)]
        cursor = bisect.bisect_left(indexes, start)
        while cursor < len(indexes):
            if self._candidates[indexes[cursor]] in self.claimed:
                del indexes[cursor]
            else:
                yield indexes[cursor]
                cursor += 1


def match_trainings(
    trainings: Sequence[Training], candidates: Sequence[Training], rules: Sequence[Rule], *, exclusive: bool = True
) -> dict[Training, Training]:
    """Pair each training with the first candidate under the best rule. If `exclusive`, use each candidate once."""
    if not candidates:
        return {}
    matcher, pairs = Matcher(candidates), {}
    for rule in rules:
        for training in trainings:
            if training in pairs:
                continue
            index = next(matcher.find_matches(rule, matcher.get_identity(training, rule.attempt_index)), None)
            if index is not None:
                pairs[training] = candidates[index]
                if exclusive:
                    matcher.claimed.add(candidates[index])
    return pairs


def pair_trainings(actual: Sequence[Training], expected: Sequence[Training]) -> dict[Training, Training]:
    """Map a run's `actual` trainings to a twin's `expected`: by the best rule that they meet, and then in order."""
    pairs = match_trainings(actual, expected, _EXACT_RULES)

    def get_unpaired(trainings: Sequence[Training]) -> list[Training]:
        paired_trainings = {*pairs, *pairs.values()}
        return [training for training in trainings if training not in paired_trainings]

    # In reverse order, so that the final calls of a model that is trained in several calls are paired.
    pairs |= match_trainings(get_unpaired(actual)[::-1], get_unpaired(expected)[::-1], _INPUT_RULES)
    # Work that the run did twice is paired twice.
    pairs |= match_trainings(get_unpaired(actual), expected[::-1], _EXACT_RULES + _INPUT_RULES, exclusive=False)
    return pairs | match_trainings(get_unpaired(actual), get_unpaired(expected), _WEAK_RULES)
