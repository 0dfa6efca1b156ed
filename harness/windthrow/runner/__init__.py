"""Executes runs: starts clusters, drives jobs, injects faults, and obtains each run's twin."""
