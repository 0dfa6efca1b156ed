"""A `verify` script that always passes."""
