"""Checks that subsample_resume's two models predict the same."""

import os
import sys

import numpy as np

directory = os.environ["WINDTHROW_SHARED"]
first_scores, second_scores = (np.load(os.path.join(directory, f"{name}.npy")) for name in ("first", "second"))
if not np.array_equal(first_scores, second_scores):
    sys.exit(f"the same seed gave other predictions, by up to {np.abs(first_scores - second_scores).max():.3f}")
