"""Starts to retire the Dask worker at an address. Exits 0 once the scheduler assigns it no more tasks.

Its data is replicated during the notice period. That may never finish: lightgbm.dask stores a socket as worker data.
"""

from __future__ import annotations

import asyncio
import sys
from typing import Any


async def start_retirement(address: str, dask_scheduler: Any) -> bool:
    worker = dask_scheduler.workers.get(address)
    if not worker or len(dask_scheduler.workers) < 2:
        return False
    # Neither close nor remove the worker, so that its running tasks can use the notice period.
    retirement = asyncio.ensure_future(dask_scheduler.retire_workers([address], close_workers=False, remove=False))
    while worker.status.name != "closing_gracefully" and not retirement.done():
        await asyncio.wait([retirement], timeout=0.01)
    return bool(worker.status.name == "closing_gracefully")


if __name__ == "__main__":
    from distributed import Client

    with Client() as client:
        if not client.run_on_scheduler(start_retirement, sys.argv[1]):
            sys.exit(f"Dask has no worker at {sys.argv[1]}, or no other worker to take its data")
