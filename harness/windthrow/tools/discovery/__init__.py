"""Discovers a job's engine, stack, code and data by reading its files."""
