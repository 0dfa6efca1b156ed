import itertools

import pytest

from tests.record_builder import KILL, RecordBuilder


@pytest.fixture
def create_run(tmp_path):
    directories = (tmp_path / str(number) for number in itertools.count())
    return lambda *faults, **config: RecordBuilder(next(directories), faults, **config)


@pytest.fixture
def create_faulted_run(create_run):
    """A factory of runs with one planned kill, whose twin trained 30 rounds."""

    def create_builder(twin_output="", **config):
        run = create_run(KILL, **config)
        run.create_twin().add_training().add_log(twin_output).exit_job()
        return run

    return create_builder
