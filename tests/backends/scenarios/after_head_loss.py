"""Prints the head's address, marker files and Ray nodes."""

import json
import os
import socket

import ray

ray.init()
state = {
    "address": socket.gethostbyname("head"),
    "marks": [os.path.exists(os.path.join(directory, "mark")) for directory in (".", os.environ["WINDTHROW_SHARED"])],
    "nodes": sorted([node["NodeManagerHostname"], node["Alive"]] for node in ray.nodes()),
}
print("found", json.dumps(state))
