"""The process that owns one run's network: a bridge with no external route, and the nodes attached to it.

It is PID 1 of a PID namespace that contains every node. It exits when the harness's socket closes for any reason, and
the kernel then kills the whole namespace. Its parent, outside the namespace, removes the run's scratch directory.
"""

import json
import os
import shutil
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyroute2 import IPRoute

from windthrow.cluster.backends.namespaces import kernel, root
from windthrow.node import layout

# chown, DAC override, fowner, kill, low ports, NET_ADMIN, raw sockets, SYS_PTRACE. Without SYS_ADMIN no mount changes.
_CAPABILITIES = {0, 1, 3, 5, 10, 12, 13, 19}


def _fork(function: Callable[[], object]) -> int:
    if pid := os.fork():
        return pid
    try:
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _attach_to_bridge(node_id: int, address: str) -> None:
    """Move this process into a new network namespace, with a veth link to the bridge in the current one."""
    outer_fd = os.open("/proc/self/ns/net", os.O_RDONLY)
    kernel.unshare(kernel.NEW_NETWORK)
    inner_fd = os.open("/proc/self/ns/net", os.O_RDONLY)
    with IPRoute() as netlink:
        netlink.link("add", ifname="eth0", kind="veth", peer={"ifname": f"port{node_id}", "net_ns_fd": outer_fd})
        netlink.addr("add", index=socket.if_nametoindex("eth0"), address=address, prefixlen=24)
        for name in ("lo", "eth0"):
            netlink.link("set", index=socket.if_nametoindex(name), state="up")
    kernel.enter_network_namespace(outer_fd)
    with IPRoute() as netlink:
        bridge = socket.if_nametoindex("bridge")
        netlink.link("set", index=socket.if_nametoindex(f"port{node_id}"), master=bridge, state="up")
    kernel.enter_network_namespace(inner_fd)


def _start_node(request: dict[str, Any], stream_fd: int, scratch: Path) -> int:
    """Return the PID of the node's first process, which is reparented to this process."""
    directory = scratch / str(request["number"])
    directory.mkdir()
    read_fd, write_fd = os.pipe()

    def exec_agent() -> None:
        socket.sethostname(request["name"])
        root.enter_root(directory, scratch / "shared", scratch / "objects", request["views"], request["disk_size"])
        os.dup2(stream_fd, 0)
        os.dup2(stream_fd, 1)
        os.closerange(3, 4096)
        kernel.keep_capabilities(_CAPABILITIES)
        os.execve(layout.AGENT_COMMAND[0], layout.AGENT_COMMAND, {"LANG": "C.UTF-8"})

    def enter_namespaces() -> None:
        os.dup2(os.open(directory / "stderr", os.O_WRONLY | os.O_CREAT), 2)
        _attach_to_bridge(request["number"], request["address"])
        kernel.unshare(kernel.NEW_MOUNTS | kernel.NEW_HOST_NAME | kernel.NEW_IPC | kernel.NEW_PIDS)
        os.write(write_fd, str(_fork(exec_agent)).encode())

    os.waitpid(_fork(enter_namespaces), 0)
    for descriptor in (stream_fd, write_fd):
        os.close(descriptor)
    with open(read_fd, "rb", buffering=0) as pipe:
        return int(pipe.read(20) or 0)


def _serve_requests(control_socket: socket.socket, scratch: Path, shared_size: int) -> None:
    if shared_size:
        kernel.unshare(kernel.NEW_MOUNTS)
        kernel.mount("tmpfs", scratch / "shared", options=f"size={shared_size}")
    with IPRoute() as netlink:
        netlink.link("add", ifname="bridge", kind="bridge")
        netlink.link("set", index=socket.if_nametoindex("bridge"), state="up")
    pids = {}
    while True:
        try:
            message, stream_fds, _, _ = socket.recv_fds(control_socket, 1 << 20, 1)
            if not message:
                return
            request = json.loads(message)
            if stream_fds:
                pids[request["number"]] = _start_node(request, stream_fds[0], scratch)
            elif pid := pids.pop(request["number"], 0):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            control_socket.send(b"done")
        except ConnectionError:
            return


def main(descriptor: int, scratch: Path, shared_size: int) -> None:
    control_socket = socket.socket(fileno=descriptor)
    try:
        (scratch / "shared").mkdir(parents=True)
        (scratch / "objects").mkdir()
        kernel.become_root(kernel.NEW_NETWORK | kernel.NEW_PIDS)
        init_pid = _fork(lambda: _serve_requests(control_socket, scratch, shared_size))
        control_socket.close()
        os.waitpid(init_pid, 0)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
