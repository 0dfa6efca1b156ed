"""Provides a Docker engine and images on a machine that has no engine and no registry access."""
