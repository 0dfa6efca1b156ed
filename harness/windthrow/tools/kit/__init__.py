"""Reproduction kits: a zip of one run that can be attached to a bug report, and replayed on another machine."""
