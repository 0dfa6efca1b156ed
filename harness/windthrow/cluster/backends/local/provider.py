"""One run's nodes on the `local` backend. The switch process starts them on request."""

import itertools
import json
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from windthrow.cluster.backends.base import ExitReason
from windthrow.common.errors import HarnessError
from windthrow.node import layout

_SWITCH_MODULE = "windthrow.cluster.backends.namespaces.switch"


class LocalProvider:
    # Only root can write a cgroup. Root uses the agent too, so that a verdict does not depend on the user.
    memory_enforcer: Literal["kernel", "agent"] = "agent"
    has_external_route = False

    def __init__(self, scratch: Path, mounts: Mapping[str, Path], small_disks: Mapping[str, int]) -> None:
        self._small_disks = small_disks
        self.scratch = scratch
        self._mounts = {target: str(source) for target, source in mounts.items()}
        self._node_ids = itertools.count(1)
        self._lock = threading.Lock()
        self._control_socket, child_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        shared_size = str(small_disks.get(layout.SHARED_DISK, 0))
        with child_end:
            # With a separate session, Ctrl-C reaches only the harness, which then shuts the run down cleanly.
            self._switch = subprocess.Popen(
                [sys.executable, "-P", "-m", _SWITCH_MODULE, str(child_end.fileno()), scratch, shared_size],
                pass_fds=[child_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )

    def send_request(self, request: dict[str, object], *fds: int) -> None:
        with self._lock:
            with suppress(OSError):
                socket.send_fds(self._control_socket, [json.dumps(request).encode()], fds)
                if self._control_socket.recv(16):
                    return
            stderr = self._switch.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]
            raise HarnessError(f"the run's switch process exited: {stderr or 'it was killed'}")

    def start_node(self, name: str, memory: int | None) -> LocalNode:
        node_id = next(self._node_ids)
        parent_end, child_end = socket.socketpair()
        node = LocalNode(self, node_id, f"10.78.0.{node_id}", parent_end)
        storage = {"views": self._mounts, "disk_size": self._small_disks.get(name, 0)}
        with child_end:
            self.send_request({"number": node_id, "name": name, "address": node.address, **storage}, child_end.fileno())
        return node

    def close(self) -> None:
        with self._lock:
            self._control_socket.close()
            if self._switch.returncode is None:
                self._switch.communicate()


@dataclass
class LocalNode:
    provider: LocalProvider
    node_id: int
    address: str
    stream: socket.socket

    def send(self, data: bytes) -> None:
        self.stream.sendall(data)

    def receive(self) -> bytes:
        with suppress(ConnectionError):
            if data := self.stream.recv(1 << 18):
                return data
        self.stream.close()
        return b""

    def kill(self) -> None:
        self.provider.send_request({"number": self.node_id})

    def get_exit_reason(self) -> ExitReason:
        with suppress(OSError):
            if stderr := (self.provider.scratch / str(self.node_id) / "stderr").read_text(errors="replace").strip():
                return ExitReason(stderr.rpartition("\n")[2])
        return ExitReason("its agent was killed")
