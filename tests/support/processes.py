"""Inspects processes that may exit at any time."""

from contextlib import suppress

import psutil


def list_descendants(parent):
    """Return the descendants of `parent`, each with its name and command line cached in `info`."""
    processes = []
    for process in parent.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.info = process.as_dict(["name", "cmdline"])
            processes.append(process)
    return processes


def filter_alive(processes):
    live_processes = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                live_processes.append(process)
    return live_processes
