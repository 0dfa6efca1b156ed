"""The guarantees that every backend makes about a node, tested from inside it."""

import base64
import hashlib
import queue
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from windthrow.cluster.agent import NodeUnavailableError
from windthrow.cluster.plan import Link
from windthrow.engines.services import Service, wrap_daemon
from windthrow.job import node_paths
from windthrow.node import layout
from windthrow.node.protocol.events import OutOfMemory, ShellOutput
from windthrow.node.protocol.requests import (
    FindProcesses,
    OpenShell,
    ReadClock,
    ResizeShell,
    ShellInput,
    Spawn,
    TakeDumps,
)

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("nodes")]

LARGE_CONTENT = random.Random(0).randbytes(6_000_000)
SYS_ADMIN, SYS_MODULE = 21, 16


@pytest.fixture(scope="module")
def nodes(start_nodes, tmp_path_factory):
    directory = tmp_path_factory.mktemp("input")
    (directory / "private").mkdir(0o700)
    (directory / "private/rows.csv").write_text("in a folder")
    (directory / "one.csv").write_text("a single file")
    (directory / "bulk").write_bytes(LARGE_CONTENT)
    mounts = {"data": directory / "private", "deep/one.csv": directory / "one.csv"}
    return start_nodes(
        mounts, {"bulk": directory / "bulk"}, [Link("worker-0", "worker-1", "collective")], memory="400MB"
    )


def test_node_has_unique_name_and_address(nodes):
    code = "import socket; answer = socket.gethostname(), socket.gethostbyname(socket.gethostname())"
    addresses = dict(nodes.run_python(name, code) for name in ("head", "worker-0", "worker-1"))
    assert addresses == nodes.cluster.addresses
    assert len(set(addresses.values())) == 3


@pytest.mark.parametrize("client_node", ["head", "worker-0"], ids=["directly", "through Toxiproxy"])
def test_peer_sees_original_source_address(nodes, client_node):
    server_code = """
        import socket
        socket.setdefaulttimeout(30)
        server = socket.create_server(("", 7000))
        answer = server.accept()[1][0]
    """
    client_code = """
        import socket, time
        while (answer := socket.socket().connect_ex(("worker-1", 7000))):
            time.sleep(0.05)
    """
    with ThreadPoolExecutor() as pool:
        peer_address = pool.submit(nodes.run_python, "worker-1", server_code)
        nodes.run_python(client_node, client_code)
    assert peer_address.result() == nodes.cluster.addresses[client_node]


def test_port_refuses_connections_once_listener_closes(nodes):
    server_code = """
        import socket
        socket.setdefaulttimeout(30)
        with socket.create_server(("", 7001)) as server:
            peer = server.accept()[0]
        peer.sendall(b"!")
        answer = None
    """
    client_code = """
        import errno, socket, time
        while (first := socket.socket()).connect_ex(("worker-1", 7001)):
            time.sleep(0.05)
        first.recv(1)
        answer = errno.errorcode.get(socket.socket().connect_ex(("worker-1", 7001)))
    """
    with ThreadPoolExecutor() as pool:
        pool.submit(nodes.run_python, "worker-1", server_code)
        assert nodes.run_python("worker-0", client_code) == "ECONNREFUSED"


def test_only_shared_directory_is_shared(nodes):
    directories = "$WINDTHROW_SHARED /tmp /dev/shm ."
    assert nodes.run("worker-0", "sh", "-ec", f"for path in {directories}; do touch $path/mark; done") == (0, "")
    for peer in ("head", "worker-1"):
        result = nodes.run(peer, "sh", "-c", f"find {directories} -maxdepth 1 -name mark")
        assert result == (0, "/windthrow/shared/mark\n")


def test_directory_is_shared_at_job_path_and_can_contain_a_mount(start_nodes, tmp_path):
    (tmp_path / "rows.csv").write_text("input")
    directories = node_paths.map_directories(["/mnt/drive"], ["~/own"], layout.WORK)
    mounts = {node_paths.get_mount_point("/mnt/drive/rows.csv", layout.WORK, directories): tmp_path / "rows.csv"}
    nodes = start_nodes(mounts | {"/data/far.csv": tmp_path / "rows.csv"}, directories=directories, workers=1)
    assert nodes.run("worker-0", "sh", "-ec", "touch /mnt/drive/new ~/own/new") == (0, "")
    result = nodes.run("head", "sh", "-ec", "ls /mnt/drive; ls ~/own; cat /mnt/drive/rows.csv /data/far.csv")
    assert result == (0, "new\nrows.csv\ninputinput\n")


def test_mounts_are_read_only(nodes):
    assert nodes.run("worker-0", "cat", "data/rows.csv", "deep/one.csv") == (0, "in a foldera single file\n")
    for path in ("data/rows.csv", "data/new", "deep/one.csv"):
        status, output = nodes.run("worker-0", "touch", path)
        assert status == 1
        assert "Read-only file system" in output


def test_large_file_is_uploaded_intact(nodes):
    assert nodes.run("worker-1", "sha256sum", "bulk") == (0, f"{hashlib.sha256(LARGE_CONTENT).hexdigest()}  bulk\n")


def test_requests_succeed_during_heavy_output(nodes):
    agent = nodes.cluster.get_agent("head")
    with ThreadPoolExecutor() as pool:
        output_future = pool.submit(nodes.run, "head", "seq", "250000")
        while not output_future.done():
            assert agent.call(FindProcesses("x" * 100_000)) == []
    assert output_future.result() == (0, "".join(f"{number}\n" for number in range(1, 250_001)))


def test_stack_commands_are_on_path(nodes, lock):
    assert nodes.run("head", "ray", "--version") == (0, f"ray, version {lock.versions['ray']}\n")


def test_node_cannot_see_user_files(nodes):
    list_home_code = f"""
        import os, sys
        python = os.path.realpath(sys.base_prefix) + "/"
        tree = os.walk({str(Path.home() / ".cache")!r})
        paths = [os.path.join(parent, name) for parent, _, names in tree for name in names]
        answer = [path for path in paths if not path.startswith(python)][:10]
    """
    # The stack's Python may be in the user's cache, and must be visible to a node.
    assert nodes.run_python("worker-0", list_home_code) == []
    paths = [__file__, "/var/run/docker.sock", "/var/run/secrets/kubernetes.io"]
    assert nodes.run_python("worker-0", f"import os; answer = [path for path in {paths} if os.path.exists(path)]") == []


def test_node_cannot_mount_or_configure_kernel(nodes):
    status = nodes.run("worker-0", "grep", "CapBnd", "/proc/self/status")[1]
    assert not int(status.split()[1], 16) & (1 << SYS_ADMIN | 1 << SYS_MODULE)
    assert nodes.run_python("worker-0", "import os; answer = os.access('/proc/sys/vm/swappiness', os.W_OK)") is False


def test_memory_limit_kills_process_but_not_node(nodes):
    def allocate_memory(node, megabytes):
        return nodes.run(node, "python", "-c", f"import time; held = b'x' * {megabytes}_000_000; time.sleep(1)")[0]

    def list_oom_nodes():
        return [event.node for event in nodes.events if isinstance(event, OutOfMemory)]

    assert (allocate_memory("worker-0", 200), allocate_memory("head", 600), list_oom_nodes()) == (0, 0, [])
    assert allocate_memory("worker-0", 600) == -9
    assert list_oom_nodes() == ["worker-0"]
    assert nodes.run("worker-0", "true") == (0, "")


def test_killed_node_stops_immediately_and_replacement_gets_new_address(start_nodes):
    nodes = start_nodes(workers=1)
    victim = nodes.cluster.get_agent("worker-0")
    heartbeat_script = (
        "trap 'touch $WINDTHROW_SHARED/warned' TERM HUP; while :; do echo >> $WINDTHROW_SHARED/beats; sleep .05; done"
    )
    victim.call(Spawn("beat", ["sh", "-c", heartbeat_script]))
    nodes.run("head", "sh", "-c", "until [ -s $WINDTHROW_SHARED/beats ]; do sleep .05; done")

    nodes.cluster.kill_node("worker-0")

    check_script = "cd $WINDTHROW_SHARED; rm beats; sleep .5; ls"
    assert nodes.run("head", "sh", "-c", check_script) == (0, "")
    with pytest.raises(NodeUnavailableError):
        victim.call(ReadClock())
    assert nodes.provider.start_node("worker-0", None).address not in nodes.cluster.addresses.values()


class WebServer(Service):
    """Serves each worker's /tmp."""

    name, ports, log_files, settings = "web", ((7100, 7100),), {}, {}

    def get_stages(self, workers):
        return [workers]

    def get_environment(self, node):
        return {"WEB": "http://worker-0:7100"}

    def get_start_command(self, node):
        return wrap_daemon("/tmp/web.log", "Serving HTTP", ["python", "-m", "http.server", "-d", "/tmp", "7100"])


def test_service_is_ready_before_job_and_restarts_on_replacement(start_nodes):
    nodes = start_nodes(workers=1, services=[WebServer()])
    fetch_code = "import os, urllib.request; answer = urllib.request.urlopen(os.environ['WEB']).read().decode()"
    nodes.cluster.start_services()
    nodes.run("worker-0", "touch", "/tmp/mark")
    assert "mark" in nodes.run_python("head", fetch_code)

    nodes.cluster.kill_node("worker-0")
    nodes.cluster.replace_node("worker-0")

    listing = nodes.run_python("head", fetch_code)
    assert ("web.log" in listing, "mark" in listing, nodes.cluster.control_ports) == (True, False, [[7100, 7100]])


def test_stack_dump_of_waiting_job_shows_its_frame(nodes):
    nodes.cluster.start_job(
        ["python", "-c", "import time\ndef doze(): open('/tmp/dozing', 'w'); time.sleep(600)\ndoze()"]
    )
    nodes.run("head", "sh", "-c", "until [ -e /tmp/dozing ]; do sleep .05; done")
    [dump] = nodes.cluster.get_agent("head").call(TakeDumps())
    nodes.cluster.end_job()
    assert (dump.state, dump.threads[0].frames[0]) == ("waiting", "doze (<string>:2)")
    assert nodes.cluster.get_agent("head").call(FindProcesses("doze")) == []


def test_shell_terminal_has_requested_size(nodes):
    head, output_queue = nodes.cluster.get_agent("head"), queue.Queue()
    nodes.cluster.set_reporter(lambda event: output_queue.put(event.data) if isinstance(event, ShellOutput) else None)
    try:
        head.call(OpenShell("xterm"))
        head.call(ResizeShell(columns=99, rows=33))
        head.call(ShellInput(base64.b64encode(b'echo "$(stty size) $TERM"; exit\n').decode()))
        output = b"".join(map(base64.b64decode, iter(lambda: output_queue.get(timeout=120), "")))
    finally:
        nodes.cluster.set_reporter(nodes.events.append)
    assert b"33 99 xterm" in output
