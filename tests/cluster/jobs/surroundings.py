"""Reports the environment of a job's processes, on the head and on a worker."""

import json
import os
import socket
import sys

import ray
from helpers.names import GREETING


def can_run(action):
    try:
        action()
        return True
    except OSError:
        return False


def inspect_node():
    with open("/proc/net/route") as routes, open("big/rows.csv") as data_file:
        return {
            "host": socket.gethostname(),
            "address": socket.gethostbyname(socket.gethostname()),
            "default route": any(line.split()[1] == "00000000" for line in routes),
            "sees": [path for path in sys.argv[2:] if os.path.exists(path)] if sys.argv[1:] else None,
            "files": [GREETING, data_file.read()],
            "can write": [
                can_run(lambda path=path: open(path, "w").close()) for path in ("new", "big/new", "/usr/new")
            ],
            "variables": [os.environ.get(name) for name in ("OUT", "LEAK", "CUSTOMIZED")],
        }


ray.init()
print("saw", json.dumps([inspect_node(), ray.get(ray.remote(inspect_node).remote()), sys.argv[1]]))
