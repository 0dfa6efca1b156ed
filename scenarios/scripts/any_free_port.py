"""Repeatedly binds an ephemeral port, as an unrelated process might. If it gets LightGBM's port, it holds it."""

import os
import socket
import subprocess

target_port = int(os.environ["WINDTHROW_PORTS"])
# The kernel draws from about 14,000 ports, so this misses a free one of them less than once in a million runs.
for _ in range(200_000):
    with socket.socket() as server:
        server.bind(("", 0))
        if server.getsockname()[1] == target_port:
            server.listen()
            stdio = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
            subprocess.Popen(["tail", "-f", "/dev/null"], pass_fds=[server.fileno()], start_new_session=True, **stdio)
            break
