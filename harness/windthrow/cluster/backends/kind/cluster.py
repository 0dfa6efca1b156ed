"""Creates, inspects and deletes the kind cluster, and loads images into it, through the kind CLI."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker import DockerClient
from docker.errors import NotFound
from docker.models.containers import Container
from kubernetes.client.exceptions import ConflictException
from ruamel.yaml import YAML

from windthrow.cluster.backends.docker.engine import wrap_errors
from windthrow.cluster.backends.kubernetes import api
from windthrow.common import cache, resources
from windthrow.common.atomic import replace_file
from windthrow.common.errors import HarnessError
from windthrow.common.programs import go

STORE_PATH = "/windthrow"
"""The mount point of one Docker volume on every kind machine. Pods on different machines share files through it."""

_VOLUME = "windthrow-kind"
_READY_MARKER = f"{STORE_PATH}/complete"
# The release is pinned: it determines the Kubernetes version, and older ones reject kind-cluster.yaml.
_KIND = go.GoProgram(
    name="kind",
    version="0.33.0",
    package="sigs.k8s.io/kind",
    release_url="https://github.com/kubernetes-sigs/kind/releases/download/v0.33.0/kind-{system}-{architecture}",
    sha256={
        "linux/amd64": "aee6151561422756b764a4ae28e7f44cda5af5a9eead3cc9985112b1de8d8e0d",
        "linux/arm64": "20022bee6cfcd5086cb7234d218e3454e6090022f2a8f55d1fa7fcf42c3867a2",
        "darwin/amd64": "5a99f26f57246dc9319dd294803313197a0f34d33c525b3ea8b655db5916ece0",
        "darwin/arm64": "0c8c7dbe5e23594a198b786c4bc13dacc101fa6196b0cb0b23a1ca44e61f4b4f",
    },
)


def load_config() -> Any:
    return YAML(typ="safe").load(resources.get_path("kind-cluster.yaml"))


def get_kubeconfig_path() -> Path:
    """Return the path of windthrow's kubeconfig. The user's is never read or changed."""
    return cache.get_root() / "kind" / "kubeconfig"


def ensure_namespace() -> api.Namespace:
    """Return the namespace that all runs share, creating it if necessary."""
    namespace = api.Namespace("windthrow", str(get_kubeconfig_path()), is_managed=True)
    with namespace.connect(f"create the namespace {namespace.name}") as core:
        with suppress(ConflictException):
            core.create_namespace({"metadata": {"name": namespace.name}})
        # Kubernetes creates this account shortly after its namespace, and rejects pods until then.
        with suppress(ConflictException):
            core.create_namespaced_service_account(namespace.name, {"metadata": {"name": "default"}})
    return namespace


def list_machines(client: DockerClient, role: str | None = None) -> list[Container]:
    """Return the containers that are the Kubernetes nodes."""
    labels = [f"io.x-k8s.kind.cluster={load_config()['name']}", *([f"io.x-k8s.kind.role={role}"] if role else [])]
    with wrap_errors("list the kind cluster's containers"):
        return list(client.containers.list(all=True, filters={"label": labels}))


def is_up(client: DockerClient) -> bool:
    containers = list_machines(client)
    if not containers or any(machine.status != "running" for machine in containers):
        return False
    with wrap_errors("inspect the kind cluster"):
        return bool(containers[0].exec_run(["test", "-e", _READY_MARKER]).exit_code == 0)


def ensure_cluster(client: DockerClient, log: Callable[[str], None]) -> None:
    """Create the cluster unless it is running. Replace one that is stopped or incomplete."""
    with cache.lock_entry("kind", "cluster"):
        if not is_up(client):
            _delete_cluster(client, log)
            _create_cluster(client, log)
        # Fetch it every time, because a windthrow with another cache may have created the cluster.
        kubeconfig = _run_kind(log, "get", "kubeconfig")
        with cache.lock_entry("kind", "kubeconfig"), replace_file(get_kubeconfig_path()) as temporary_file:
            temporary_file.touch(0o600)
            temporary_file.write_text(kubeconfig)


def delete_cluster(client: DockerClient, log: Callable[[str], None]) -> bool:
    """Delete the cluster, and return whether it existed."""
    with cache.lock_entry("kind", "cluster"):
        return _delete_cluster(client, log)


def load_image(client: DockerClient, image: str, role: str, log: Callable[[str], None]) -> None:
    """Copy `image` from Docker to the machines with `role` that do not have it."""
    argv = ["ctr", "--namespace=k8s.io", "images", "list", "--quiet"]
    with cache.lock_entry("kind", "images"):
        inventory = {str(machine.name): run_command(machine, *argv).split() for machine in list_machines(client, role)}
        if targets := [name for name, images in inventory.items() if f"docker.io/library/{image}" not in images]:
            log(f"loading {image.partition(':')[0]} into the kind cluster")
            _run_kind(log, "load", "docker-image", "--nodes", ",".join(targets), image)


def run_command(machine: Container, *command: str) -> str:
    with wrap_errors(f"run {command[0]} in {machine.name}"):
        status, output = machine.exec_run(list(command))
    text: str = output.decode(errors="replace")
    if status:
        raise HarnessError(f"`{' '.join(command)}` failed in {machine.name}: {text.strip()}")
    return text


def _create_cluster(client: DockerClient, log: Callable[[str], None]) -> None:
    log("creating the kind cluster, which stays until `windthrow kind-down`")
    with wrap_errors("create the kind cluster's volume"):
        # A volume keeps files that pods write as root out of the user's directories. kind accepts only a path.
        mount = {"hostPath": client.volumes.create(_VOLUME).attrs["Mountpoint"], "containerPath": STORE_PATH}
    cluster = load_config()
    for node in cluster["nodes"]:
        node.setdefault("extraMounts", []).append(mount)
    image = os.environ.get("WINDTHROW_KIND_IMAGE", "")
    _run_kind(log, "create", "cluster", "--config=-", f"--image={image}", stdin=json.dumps(cluster))
    run_command(list_machines(client)[0], "touch", _READY_MARKER)


def _delete_cluster(client: DockerClient, log: Callable[[str], None]) -> bool:
    containers = list_machines(client)
    if any(STORE_PATH not in [mount["Destination"] for mount in machine.attrs["Mounts"]] for machine in containers):
        name = load_config()["name"]
        advice = f"if you do not need it, run `kind delete cluster --name {name}`"
        raise HarnessError(f"a kind cluster named {name} exists that windthrow did not create: {advice}")
    if containers:
        _run_kind(log, "delete", "cluster")
    with wrap_errors("remove the kind cluster's volume"), suppress(NotFound):
        client.api.remove_volume(_VOLUME)
    get_kubeconfig_path().unlink(missing_ok=True)
    return bool(containers)


def _run_kind(log: Callable[[str], None], *args: str, stdin: str = "") -> str:
    # kind edits its kubeconfig under a lock file that survives a crash, so it gets a temporary one.
    with tempfile.TemporaryDirectory() as scratch:
        argv = [str(go.obtain_program(_KIND, *go.get_host_platform(), log)), *args, "--name", load_config()["name"]]
        environment = {**os.environ, "KUBECONFIG": f"{scratch}/config", "KIND_EXPERIMENTAL_PROVIDER": "docker"}
        result = subprocess.run(argv, env=environment, input=stdin, capture_output=True, text=True)
    if result.returncode:
        # kubeadm's verbose log follows kind's own one-line error, and ends with the cause.
        lines = result.stderr.strip().splitlines()
        excerpt = [line for line in lines[:-12] if line.startswith("ERROR")] + lines[-12:]
        raise HarnessError("\n".join([f"`kind {args[0]} {args[1]}` failed:", *excerpt]))
    return result.stdout
