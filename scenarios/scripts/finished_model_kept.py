"""Checks that one of no_final_checkpoint's checkpoints holds every round."""

import json
import os
import sys
from pathlib import Path

models = [json.loads(path.read_text()) for path in Path(os.environ["WINDTHROW_SHARED"]).rglob("model.json")]
rounds = sorted(len(model["learner"]["gradient_booster"]["model"]["trees"]) for model in models)
if 13 not in rounds:
    sys.exit(f"the checkpoints hold {rounds} rounds, and none holds all 13")
