"""Reads and validates scenario files, and expands them to cells."""
