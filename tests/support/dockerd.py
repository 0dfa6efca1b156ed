"""A Docker engine in its own namespaces, with no route out. Only its socket is visible from outside."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

import docker
import psutil
from docker.errors import DockerException

from tests.support import packages

STATE_DIRECTORY = packages.CACHE_ROOT / "engine"
HOST = f"unix://{STATE_DIRECTORY}/docker.sock"
LOG_FILE = STATE_DIRECTORY / "log"
PDEATHSIG_ARGV = ("setpriv", "--pdeathsig", "KILL")


@contextlib.contextmanager
def run_engine(system_root):
    """Yield a client and the PID of the engine's init process. Only images persist after the engine stops."""
    STATE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    namespaces = ("--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--mount-proc", "--kill-child")
    script = Path(__file__).with_name("dockerd.sh")
    with _create_cgroups() as groups, LOG_FILE.open("w") as log:
        # The shell waits until it has been moved, because a cgroup namespace is rooted at its creator's cgroup.
        wait_argv = ("sh", "-c", 'read -r _ && exec "$@"', "sh")
        unshare = subprocess.Popen(
            [*PDEATHSIG_ARGV, *wait_argv, "unshare", *namespaces, "sh", script, system_root, STATE_DIRECTORY],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env={"PATH": "/usr/sbin:/usr/bin"},
            start_new_session=True,
        )
        try:
            for group in groups:
                (group / "cgroup.procs").write_text(str(unshare.pid))
            os.write(unshare.stdin.fileno(), b"\n")
            client = _connect_client(unshare)
            (init_process,) = psutil.Process(unshare.pid).children()
            _remove_resources(client)
            try:
                yield client, init_process.pid
            finally:
                _remove_resources(client)
                init_process.terminate()
                unshare.wait(30)
        finally:
            unshare.kill()
            unshare.communicate()


def _connect_client(unshare):
    deadline = time.monotonic() + 60
    while unshare.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(DockerException):
            return docker.DockerClient(HOST, timeout=300)
        time.sleep(0.1)
    raise SystemExit(f"dockerd did not start:\n{LOG_FILE.read_text()[-3000:]}")


def _remove_resources(client):
    for container in client.api.containers(all=True):
        client.api.remove_container(container, force=True, v=True)
    client.networks.prune()
    client.volumes.prune({"all": True})


@contextlib.contextmanager
def _create_cgroups():
    """Create a child of this process's cgroup in each hierarchy, so that the machine's limits apply to the engine."""
    memberships = [line.split(":") for line in Path("/proc/self/cgroup").read_text().splitlines()]
    groups = [
        Path("/sys/fs/cgroup", controllers, path.lstrip("/"), "windthrow-tests")
        for _, controllers, path in memberships
        if controllers and not controllers.startswith("name=")
    ]
    if not groups:
        raise SystemExit("The isolated engine needs cgroup v1. On this machine, install Docker and start it.")
    try:
        for group in groups:
            group.mkdir(exist_ok=True)
            for setting in (*group.glob("cpuset.cpus"), *group.glob("cpuset.mems")):  # a new cpuset has neither
                setting.write_text((group.parent / setting.name).read_text())
        yield groups
    finally:
        for group in groups:
            for directory, _, _ in os.walk(group, topdown=False):
                os.rmdir(directory)
