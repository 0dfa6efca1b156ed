"""Measures how scores change when a resume uses other random numbers, and when the model is stale.

It sets the limits in checker/checks/tables.py, and starts no cluster. Run it with a Python that has XGBoost.
"""

import itertools

import numpy as np
import xgboost

ROUNDS, TRAIN_ROWS, TEST_ROWS = 30, 2000, 500


def compare_scores(scores, expected):
    """Return the distance, which is 1 for shuffled scores, and the changes of deviation and mean, in deviations."""
    distance = np.sqrt(np.mean((scores - expected) ** 2) / (scores.var() + expected.var()))
    return distance, abs(scores.std() / expected.std() - 1), abs(scores.mean() - expected.mean()) / expected.std()


def generate_jobs(noise, column_fraction):
    settings = itertools.product(("binary:logistic", "reg:squarederror"), (0.05, 0.3), (0.5, 0.8), (3, 6))
    for seed, (objective, eta, subsample, depth) in enumerate(settings):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(TRAIN_ROWS + TEST_ROWS, 8))
        labels = (
            features[:, 0]
            + features[:, 1] * features[:, 2]
            + np.sin(2 * features[:, 3])
            + noise * rng.normal(size=len(features))
        )
        train_set = xgboost.DMatrix(
            features[:TRAIN_ROWS], (labels > 0 if "binary" in objective else labels)[:TRAIN_ROWS]
        )
        params = {"objective": objective, "eta": eta, "subsample": subsample, "max_depth": depth, "nthread": 1}
        params["colsample_bytree"] = column_fraction
        yield params, train_set, xgboost.DMatrix(features[TRAIN_ROWS:])


for noise, column_fraction in ((0.5, 1), (2, 1), (10, 1), (0.5, 0.5)):
    changes = {}
    for params, train_set, test_set in generate_jobs(noise, column_fraction):
        twin = xgboost.train(params, train_set, ROUNDS)
        models = {f"stale, from round {round_}": twin[:round_] for round_ in (10, 20)}
        for round_ in (1, 10):
            models[f"resumed at round {round_}"] = xgboost.train(
                {**params, "seed": 1}, train_set, ROUNDS - round_, xgb_model=twin[:round_]
            )
        for name, model in models.items():
            changes.setdefault(name, []).append(compare_scores(model.predict(test_set), twin.predict(test_set)))
    for name, rows in changes.items():
        ranges = (f"{low:.2f} to {high:.2f}" for low, high in zip(np.min(rows, 0), np.max(rows, 0), strict=True))
        print(f"noise {noise}, {column_fraction:.0%} of the columns, {name}:", end=" ")
        print(f"distance {next(ranges)}, deviation {next(ranges)}, mean {next(ranges)}")
