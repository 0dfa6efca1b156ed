"""Finds the training that produced a model, and the attempts from which a training's model descends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from windthrow.node.protocol.provenance import ModelId
from windthrow.record.attempts import Attempt, Training
from windthrow.record.history import History


class Origin(NamedTuple):
    training: Training
    rounds: int
    """The round count that the model predicts with."""
    final_rounds: int
    """The round count of the training's final model."""

    @property
    def is_final(self) -> bool:
        return self.rounds == self.final_rounds

    @property
    def gap(self) -> int:
        return abs(self.final_rounds - self.rounds)


class Lineage:
    def __init__(self, history: History, final_trainings: Sequence[Training]) -> None:
        self._final_trainings = set(final_trainings)
        self.training_by_attempt = {attempt: owner for owner in history.trainings for attempt in owner.attempts}
        self._producers: dict[str, list[Attempt]] = defaultdict(list)
        """By lineage: the attempts that trained a model's last round."""
        self._training_by_digest: dict[str, Training] = {}
        self._training_by_lineage: dict[str, Training] = {}
        """By lineage: a training whose result has those trees."""
        for training in sorted(history.trainings, key=self._final_trainings.__contains__):
            for attempt in training.attempts:
                for lineage in attempt.produced_lineages:
                    self._producers[lineage].append(attempt)
            ends = (rank.end for rank in training.last_attempt.ended_fits)
            for end in (end for end in ends if end.how == "returned" and end.result):
                self._training_by_digest[str(end.digest)] = training
                self._training_by_lineage |= dict.fromkeys(end.trees or (), training)

    def find_origin(self, model: ModelId, rounds: int | None = None) -> Origin | None:
        """Return None if no training of this run produced `model`. `rounds` overrides the model's round count."""
        rounds, training = rounds or model.best or model.rounds, self._training_by_digest.get(model.digest)
        producers = self._producers.get(model.lineage, [])
        if training not in self._final_trainings:
            training = self._training_by_lineage.get(model.lineage) or training
        if not (training := training or (self.training_by_attempt[producers[-1]] if producers else None)):
            return None
        attempt = training.last_attempt
        results = [rank.end.result for rank in attempt.ended_fits if rank.end.how == "returned" and rank.end.result]
        # Ranks may stop one round apart, and XGBoost's `predict` uses all rounds regardless of early stopping.
        if any(rounds in (result.best, result.rounds) for result in results):
            return Origin(training, rounds, rounds)
        return Origin(training, rounds, (results[0].best or results[0].rounds) if results else attempt.completed_rounds)

    def is_training_result(self, model: ModelId) -> bool:
        """Return True if any training, including a warm-up, ended with `model`."""
        return model.digest in self._training_by_digest

    def get_producers(self, model: ModelId, consumer: Attempt) -> list[Attempt]:
        producers = self._producers.get(model.lineage, [])
        return [attempt for attempt in producers if attempt.start_time < consumer.start_time]

    def get_ancestors(self, attempt: Attempt) -> Iterator[Attempt]:
        """Yield the attempts whose rounds are in the starting model of `attempt`, the latest first."""
        while (model := attempt.fit_start.start_model) and (producers := self.get_producers(model, attempt)):
            training = self.training_by_attempt[attempt]
            siblings = [producer for producer in producers if self.training_by_attempt[producer] is training]
            yield (attempt := (siblings or producers)[-1])
