"""Workloads: the job of a run, which is the user's code or a built-in trainer."""
