"""Notifies Ray that a node will be preempted. Arguments: its address and the notice in seconds. Exits 0 if accepted."""

from __future__ import annotations

import os
import subprocess
import sys

if __name__ == "__main__":
    import ray

    address, seconds = sys.argv[1:]
    ray.init(log_to_driver=False)
    node_ids = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeManagerAddress"] == address]
    ray.shutdown()
    if not node_ids:
        sys.exit(f"Ray has no live node at {address}")
    node_args = [f"--address={os.environ['RAY_ADDRESS']}", f"--node-id={node_ids[0]}"]
    reason_args = ["--reason=DRAIN_NODE_REASON_PREEMPTION", "--reason-message=pre-empted by windthrow"]
    deadline_arg = f"--deadline-remaining-seconds={seconds}"
    sys.exit(subprocess.call(["ray", "drain-node", *node_args, *reason_args, deadline_arg]))
