"""Retries are bounded, and so is the wait for Dask's workers."""

from unittest.mock import Mock, call

import pytest

from windthrow.node.trainers.remedies.dask_retries import call_with_dask_retries


def test_only_retries_wait_for_workers():
    client = Mock()
    assert call_with_dask_retries(Mock(side_effect=[OSError, "model"]), client, 2) == "model"
    assert client.mock_calls == [call.wait_for_workers(2, timeout=300)]


def test_last_error_is_raised():
    train = Mock(side_effect=[OSError, OSError, OSError, KeyError, "model"])
    with pytest.raises(KeyError):
        call_with_dask_retries(train, Mock(), 2)


def test_worker_wait_timeout_ends_job():
    train, client = Mock(side_effect=OSError), Mock(wait_for_workers=Mock(side_effect=TimeoutError))
    with pytest.raises(TimeoutError):
        call_with_dask_retries(train, client, 2)
    assert (train.call_count, client.wait_for_workers.call_count) == (1, 3)
