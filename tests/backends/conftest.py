"""One suite for every backend, selected by `--backend`. `containers/` tests what only docker and kind guarantee."""

import json
import os
import textwrap
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from windthrow import stacks
from windthrow.cluster import backends
from windthrow.cluster.cluster import Cluster
from windthrow.cluster.plan import ClusterPlan, ClusterSpec
from windthrow.engines import ENGINES
from windthrow.engines.services import S3
from windthrow.node import layout
from windthrow.node.protocol.events import Output
from windthrow.node.protocol.requests import Flush


def pytest_ignore_collect(collection_path, config):
    return True if collection_path.name == "containers" and config.getoption("backend") == "local" else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("backend") == "local":
        return
    for item in items:
        is_slow_on_kind = item.get_closest_marker("slow_on_kind") and config.getoption("backend") == "kind"
        if item.get_closest_marker("slow_in_containers") or is_slow_on_kind:
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.timeout(1500))  # the first test to need an image, or KubeRay, builds it


@pytest.fixture(scope="session")
def backend_name(pytestconfig):
    return backends.select_backend(pytestconfig.getoption("backend"))


@pytest.fixture(scope="session")
def backend(backend_name):
    return backends.get_backend(backend_name)


@pytest.fixture(scope="package", autouse=True)
def user_kubeconfig(tmp_path_factory):
    """Install an unparsable kubeconfig, so that any code that reads it fails."""
    file = tmp_path_factory.mktemp("kube") / "config"
    file.write_text("{ the user's own")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(file))
        yield
    assert os.listdir(file.parent) == ["config"]
    assert file.read_text() == "{ the user's own"


class Nodes:
    """A head and its workers, whose services have not been started."""

    def __init__(self, provider, lock, files, links, spec, services, small_disks, directories):
        self.provider = provider
        self.events = []
        plan = ClusterPlan(spec, services, lock.versions, files, layout.WORK, {}, [], links, small_disks, directories)
        self.cluster = Cluster(provider, plan, self.events.append)
        self.cluster.start_nodes()

    def run(self, node, *command):
        """Run `command` on `node`, and return its exit status and output."""
        name = uuid.uuid4().hex
        agent = self.cluster.get_agent(node)
        status = agent.run(name, list(command), 120)
        agent.call(Flush())
        return status, "".join(
            event.text for event in self.events if isinstance(event, Output) and event.source == name
        )

    def wait_for_event(self, predicate):
        """Return the first event that satisfies `predicate`."""
        deadline = time.monotonic() + 100
        while not (event := next(filter(predicate, self.events), None)):
            assert time.monotonic() < deadline, self.events[-10:]
            time.sleep(0.02)
        return event

    def run_python(self, node, code):
        """Run `code` on `node`, and return the value that it assigns to `answer`."""
        script = f"{textwrap.dedent(code)}\nimport json; print(json.dumps(answer))"
        status, output = self.run(node, "python", "-c", script)
        assert status == 0, output
        return json.loads(output.splitlines()[-1])


@pytest.fixture(scope="session")
def lock(backend):
    return stacks.resolve_stack("ray-latest", Path(), [], backend.get_architecture(), print)


@pytest.fixture(scope="module")
def start_nodes(backend, lock):
    with ExitStack() as exit_stack:

        def start_cluster(
            mounts=None,
            files=None,
            links=(),
            services=(ENGINES["ray"],),
            stack=None,
            small_disks=(),
            directories=(),
            **spec,
        ):
            stack_lock = stacks.resolve_stack(stack, Path(), [], backend.get_architecture(), print) if stack else lock
            provider = exit_stack.enter_context(
                backend.open_provider(stack_lock, mounts or {}, print, dict(small_disks))
            )
            spec = ClusterSpec(**spec).with_services([service.name for service in services if service.name == S3])
            nodes = Nodes(
                provider,
                stack_lock,
                files or {},
                frozenset(links),
                spec,
                services,
                dict(small_disks),
                dict(directories),
            )
            exit_stack.callback(nodes.cluster.stop_reporting)
            return nodes

        yield start_cluster
