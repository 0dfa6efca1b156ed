"""Checks that each of sequence_shards' sequences reached one worker intact."""

import json
import os
import sys
from pathlib import Path

FILE_COUNT, STEP_COUNT = 5, 5401
workers = json.loads(Path(os.environ["WINDTHROW_SHARED"], "steps.json").read_text())
sequences = [[steps[str(index)] for steps in workers if str(index) in steps] for index in range(FILE_COUNT)]
if split_count := sum(len(step_counts) > 1 for step_counts in sequences):
    dropped_count = FILE_COUNT * STEP_COUNT - sum(map(sum, sequences))
    sys.exit(f"{split_count} of {FILE_COUNT} sequences were cut between workers, and {dropped_count} row(s) dropped")
if lost_count := sum(step_counts != [STEP_COUNT] for step_counts in sequences):
    sys.exit(f"{lost_count} of {FILE_COUNT} sequences reached no worker whole")
print("every sequence is whole")
