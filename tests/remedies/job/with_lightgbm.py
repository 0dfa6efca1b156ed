"""How `checks.py` trains with LightGBM."""

import lightgbm
import numpy as np
import pandas as pd

MODEL_NAME = "model.txt"


def generate_rows(seed):
    """The categories' order depends on `seed`, so a model that has lost its mapping predicts wrongly."""
    random = np.random.RandomState(seed)
    features = pd.DataFrame(random.normal(size=(200, 2)), columns=["a", "b"])
    features["region"] = pd.Categorical(random.choice(list("xyz"), 200), list("zyx" if seed == 2 else "xyz"))
    return features, features["a"] * features["b"] + 2 * (features["region"] == "x") + random.normal(size=200)


def create_watchdog(timeout):
    return create_lightgbm_watchdog(timeout)


def create_round_callback(function):
    def callback(env):
        function(env.iteration)

    callback.before_iteration = True
    return callback


def train(
    rounds, callbacks=(), stopping=None, store=None, schedule=None, initial_model=None, on_round=None, estimator=False
):
    """`on_round` runs inside the library's round, as part of the objective."""

    def compute_gradients(predictions, dataset):
        on_round()
        return predictions - dataset.get_label(), np.ones(len(predictions))

    params = {"learning_rate": 0.3, "num_leaves": 4, "n_jobs": 1, "verbose": -1, "force_col_wise": True}
    params.update(objective="l2", metric="l2", min_data_per_group=5, n_estimators=rounds)
    options = {"callbacks": [*callbacks, lightgbm.record_evaluation({})], "init_model": initial_model}
    if stopping == "callback":
        options["callbacks"].insert(0, lightgbm.early_stopping(12))
    elif stopping:
        params["early_stopping_round"] = 12
    if schedule:
        options["callbacks"].append(lightgbm.reset_parameter(learning_rate=schedule))
    if on_round:
        options.update({"fobj": compute_gradients} if lightgbm.__version__ < "4" else {})
        params.update({} if "fobj" in options else {"objective": compute_gradients})
    if estimator:
        model, options["eval_set"] = lightgbm.LGBMRegressor(**params), [generate_rows(1)]
        if store:
            return fit_lightgbm_with_checkpoints(model, store, *generate_rows(0), **options)
        return model.fit(*generate_rows(0), **options)
    options["valid_sets"] = [lightgbm.Dataset(*generate_rows(1))]
    if store:
        return train_lightgbm_with_checkpoints(store, params, lightgbm.Dataset(*generate_rows(0)), 7, **options)
    return lightgbm.train(params, lightgbm.Dataset(*generate_rows(0)), 7, **options)


def describe_model(model):
    booster = getattr(model, "booster_", model)
    return booster.current_iteration(), max(booster.best_iteration, 0), model.predict(generate_rows(2)[0])


def list_saves():
    """Return each kind of model with each file name, and the function that loads the file."""
    models = [train(3), train(200, stopping="callback")]
    return [(model, "model.txt", lambda path: lightgbm.Booster(model_file=path)) for model in models]


def save_model(model, path):
    save_lightgbm_model(model, path)


def get_history(estimator):
    return estimator.evals_result_["valid_0"]["l2"]


def check_resume_starts_again_where_lightgbm_cannot_continue():
    def create_dataset(**options):
        features, labels = generate_rows(0)
        return lightgbm.Dataset(features[["a", "b"]], labels, **options)

    create_dataset().save_binary("rows.bin")
    cases = [
        ({}, lambda: create_dataset(init_score=np.ones(200))),
        ({}, lambda: create_dataset().construct()),
        ({}, lambda: lightgbm.Dataset("rows.bin")),
        ({"boosting": "dart"}, create_dataset),
        ({"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, create_dataset),
    ]
    for index, (params, create) in enumerate(cases):
        params, store = {**params, "force_col_wise": True}, CheckpointDirectory(f"run-{index}", interval=2)
        fail = create_round_callback(lambda iteration: iteration == 7 and raise_error())
        with expect_error(InjectedError):
            train_lightgbm_with_checkpoints(store, params, create(), 10, callbacks=[fail])
        models = train_lightgbm_with_checkpoints(store, params, create(), 10), lightgbm.train(params, create(), 10)
        np.testing.assert_array_equal(*(model.predict(np.eye(2)) for model in models))


def check_watchdog_does_not_time_other_callbacks():
    def sleep_once(env):
        time.sleep(1.5 * TIMEOUT * (env.iteration == 3))

    assert describe_model(train(5, [sleep_once, *create_watchdog(TIMEOUT)]))[0] == 5
