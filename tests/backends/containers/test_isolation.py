"""A node can reach its peers and nothing else."""

import pytest

from windthrow.node import layout

pytestmark = [pytest.mark.cluster, pytest.mark.xdist_group("nodes")]


@pytest.fixture(scope="module")
def nodes(start_nodes):
    return start_nodes(workers=1)


@pytest.fixture
def external_address(engine, backend_name, nodes):
    """Yield the address of a server outside the cluster, which a node with an external route would reach."""
    network = {"docker": "bridge", "kind": "kind"}[backend_name]
    image = engine.images.list("windthrow-node")[0]
    server_code = "import socket, time; server = socket.create_server(('', 7000)); print(flush=True); time.sleep(300)"
    container = engine.containers.run(image, [layout.PYTHON, "-c", server_code], network=network, detach=True)
    try:
        next(container.logs(stream=True))
        container.reload()
        yield container.attrs["NetworkSettings"]["Networks"][network]["IPAddress"]
    finally:
        container.remove(force=True)


def test_node_has_no_external_route(nodes, external_address):
    # A timeout would mean that packets left the node, and only the reply was dropped.
    code = f"""
        import errno, socket
        attempt = socket.socket()
        attempt.settimeout(10)
        answer = errno.errorcode.get(attempt.connect_ex(("{external_address}", 7000)), "connected")
    """
    assert nodes.run_python("worker-0", code) in ("ENETUNREACH", "ECONNREFUSED")


def test_node_has_three_capabilities(nodes):
    dac_override, net_admin, sys_ptrace = 1, 12, 19
    status = nodes.run("worker-0", "grep", "CapBnd", "/proc/self/status")[1]
    assert int(status.split()[1], 16) == 1 << dac_override | 1 << net_admin | 1 << sys_ptrace


def test_node_cannot_reach_another_run(nodes, start_nodes):
    other_nodes = start_nodes(workers=1)
    other_nodes.cluster.start_job(["python", "-u", "-m", "http.server", "7000"])
    other_nodes.wait_for_event(lambda event: "Serving HTTP" in getattr(event, "text", ""))
    code = f"""
        import socket
        attempt = socket.socket()
        attempt.settimeout(3)
        answer = attempt.connect_ex(("{other_nodes.cluster.addresses["head"]}", 7000)) == 0
    """
    assert (other_nodes.run_python("worker-0", code), nodes.run_python("worker-0", code)) == (True, False)
