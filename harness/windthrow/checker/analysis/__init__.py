"""Derives from a record the data that several checks need: root causes, errors, metrics and final models."""
