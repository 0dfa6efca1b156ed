"""Profiles a job from its run without faults, and plans the faults that `audit` and `hunt` inject into it."""
