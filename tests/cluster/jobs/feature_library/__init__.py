"""Simulates an installed package. It is mounted, so it is not among the job's files."""


def get_feature_columns(columns):
    return list(set(columns) - {"label"})
