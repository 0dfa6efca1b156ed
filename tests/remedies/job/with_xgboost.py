"""How `checks.py` trains with XGBoost."""

import numpy as np
import xgboost

MODEL_NAME = "model.ubj"


def generate_rows(seed):
    random = np.random.RandomState(seed)
    features = random.normal(size=(200, 3))
    return features, features[:, 0] * features[:, 1] + random.normal(size=200)


def create_watchdog(timeout):
    return [XGBoostWatchdog(timeout)]


def create_round_callback(function):
    class Callback(xgboost.callback.TrainingCallback):
        def before_iteration(self, model, epoch, evals_log):
            function(model.num_boosted_rounds() if epoch else 0)

    return Callback()


def train(
    rounds, callbacks=(), stopping=None, store=None, schedule=None, initial_model=None, on_round=None, estimator=False
):
    """`on_round` runs inside the library's round, as part of the objective."""

    def compute_gradients(predictions, matrix):
        on_round()
        return predictions - matrix.get_label(), np.ones(len(predictions))

    params = {"learning_rate": 0.3, "max_depth": 2, "tree_method": "hist", "n_jobs": 1, "base_score": 0}
    callbacks, options = list(callbacks), {}
    if stopping == "callback":
        callbacks.insert(0, xgboost.callback.EarlyStopping(rounds=12, save_best=True))
    elif stopping:
        options["early_stopping_rounds"] = 12
    if schedule:
        callbacks.append(xgboost.callback.LearningRateScheduler(schedule))
    if estimator:
        model = xgboost.XGBRegressor(n_estimators=rounds, callbacks=callbacks, **params, **options)
        options = {"eval_set": [generate_rows(1)], "xgb_model": initial_model, "verbose": False}
        if store:
            return fit_xgboost_with_checkpoints(model, store, *generate_rows(0), **options)
        return model.fit(*generate_rows(0), **options)
    options.update(evals=[(xgboost.DMatrix(*generate_rows(1)), "validation")], verbose_eval=False)
    options.update(callbacks=callbacks, xgb_model=initial_model, obj=compute_gradients if on_round else None)
    arguments = (params, xgboost.DMatrix(*generate_rows(0)), rounds)
    if store:
        return train_xgboost_with_checkpoints(xgboost.train, store, *arguments, **options)
    return xgboost.train(*arguments, **options)


def describe_model(model):
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    predictions = booster.predict(xgboost.DMatrix(generate_rows(2)[0]))
    return booster.num_boosted_rounds(), booster.attr("best_iteration"), predictions


def list_saves():
    """Return each kind of model with each file name, and the function that loads the file."""

    def load_classifier(path):
        classifier = xgboost.XGBClassifier()
        classifier.load_model(path)
        return classifier

    features, labels = generate_rows(0)
    classifier = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(features, np.digitize(labels, [-1, 1]))
    models = [(train(3), lambda path: xgboost.Booster(model_file=path)), (classifier, load_classifier)]
    names = ["model.json", "model.ubj", "model.bin", "model", "model.v1.json"]
    return [(model, name, load) for model, load in models for name in names]


def save_model(model, path):
    save_xgboost_model(model, path)


def get_history(estimator):
    return estimator.evals_result()["validation_0"]["rmse"]


def check_resume_takes_the_calls_that_xgboost_takes():
    rows, store = xgboost.DMatrix(*generate_rows(0)), CheckpointDirectory("run")
    booster = train_xgboost_with_checkpoints(xgboost.train, store, {}, rows, 3, [(rows, "train")])
    forest = fit_xgboost_with_checkpoints(xgboost.XGBRFRegressor(n_estimators=4), store, *generate_rows(0))
    assert (booster.num_boosted_rounds(), len(forest.get_booster().get_dump())) == (3, 4)


def check_resume_pickles_each_attempt_differently():
    pickles = [pickle.dumps(XGBoostCheckpoints(CheckpointDirectory("run"), 10, {})) for _ in range(3)]
    assert len(set(pickles)) == 3
