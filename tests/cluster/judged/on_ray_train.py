"""Checkpoints for the Ray Train jobs, and a trainer that restarts once."""

import tempfile

import ray.train
from common import OUTPUT_DIRECTORY


def report_checkpoint(model, name):
    """Report on every rank, and save `model` on rank 0."""
    with tempfile.TemporaryDirectory() as directory:
        checkpoint = None
        if ray.train.get_context().get_world_rank() == 0:
            model.save_model(f"{directory}/{name}")
            checkpoint = ray.train.Checkpoint.from_directory(directory)
        ray.train.report({}, checkpoint=checkpoint)


def load_checkpoint(booster_class, name):
    checkpoint = ray.train.get_checkpoint()
    return checkpoint and booster_class(model_file=f"{checkpoint.path}/{name}")


def run_trainer(trainer_class, train_loop):
    scaling_config = ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 2})
    run_config = ray.train.RunConfig(
        storage_path=str(OUTPUT_DIRECTORY), failure_config=ray.train.FailureConfig(max_failures=1)
    )
    return trainer_class(train_loop, scaling_config=scaling_config, run_config=run_config).fit()
