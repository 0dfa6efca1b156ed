"""A Dask client, and arrays with one chunk on each worker."""

import dask.array as da
from distributed import Client

client = Client()


def wait_for_workers(worker_count=2):
    """Return the addresses of the workers, once there are `worker_count`."""
    client.wait_for_workers(worker_count)
    return sorted(client.nthreads())


def scatter_parts(parts):
    pairs = zip(parts, wait_for_workers(len(parts)), strict=False)
    return [client.scatter([part], workers=[worker], hash=False)[0] for part, worker in pairs]


def scatter_array(parts):
    pairs = zip(scatter_parts(parts), parts, strict=True)
    return da.concatenate([da.from_delayed(future, part.shape, part.dtype) for future, part in pairs])


def scatter_shards(shards):
    """Return the features and the labels of `shards` as Dask arrays."""
    return [scatter_array(parts) for parts in zip(*shards, strict=True)]
