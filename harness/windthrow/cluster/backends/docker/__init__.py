"""The `docker` backend: a container for each node, on a private internal network for each run."""

import ipaddress
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import psutil
from docker import DockerClient
from docker.errors import NotFound
from docker.types import IPAMConfig, IPAMPool, LogConfig, Mount

from windthrow.cluster.backends import owner
from windthrow.cluster.backends.base import BackendFeature
from windthrow.cluster.backends.docker import engine
from windthrow.cluster.backends.docker.engine import check_prerequisites, get_architecture, get_memory_limit
from windthrow.cluster.backends.docker.image import build_image, purge_cache
from windthrow.cluster.backends.docker.node import ContainerNode
from windthrow.cluster.backends.node_group import NodeGroup
from windthrow.common import cache
from windthrow.engines.services import S3
from windthrow.node import layout
from windthrow.stacks import Lock

__all__ = ["check_prerequisites", "get_architecture", "get_memory_limit", "purge_cache"]

FEATURES = frozenset({BackendFeature.SMALL_SHARED_DISK})
OWNER_LABEL, _PROVIDER_LABEL = "windthrow.owner", "windthrow.site"
_CAPABILITIES = [
    "NET_ADMIN",  # the node's own firewall
    "SYS_PTRACE",  # stack dumps, and the proxy's sockets
    "DAC_OVERRIDE",  # mounts that only their owner can read
]


def get_capabilities(node: str) -> list[str]:
    """Return the Linux capabilities of `node`. The S3 server also listens on port 443."""
    return [*_CAPABILITIES, "NET_BIND_SERVICE"] if node == S3 else [*_CAPABILITIES]


def bind_read_only(mounts: Mapping[str, Path]) -> list[Mount]:
    """Bind each submount too: before Docker 25 or Linux 5.12, one below a read-only bind stays writable."""
    mount_points = {Path(partition.mountpoint) for partition in psutil.disk_partitions(all=True)}
    sources: dict[Path, Path] = {}
    for name, path in sorted(mounts.items()):
        source = path.resolve()
        submounts = [point for point in mount_points if point.is_relative_to(source)]
        # Skip those that a later mount shadows.
        submounts = [point for point in submounts if os.path.exists(point) and point.resolve() == point]
        sources |= {Path(layout.WORK, name, point.relative_to(source)): point for point in [source, *submounts]}
    return [Mount(str(target), str(source), type="bind", read_only=True) for target, source in sorted(sources.items())]


class DockerProvider:
    memory_enforcer: Literal["kernel", "agent"] = "kernel"
    has_external_route = False

    def __init__(
        self, client: DockerClient, name: str, image: str, mounts: Mapping[str, Path], small_disks: Mapping[str, int]
    ) -> None:
        self._small_disks = small_disks
        self.node_group = NodeGroup()
        self._client = client
        self._name = name
        self._image = image
        self._labels = {OWNER_LABEL: owner.get_label(), _PROVIDER_LABEL: name}
        self._subnet = self._create_network()
        self._host_ids = itertools.count(2)
        info = client.info()
        self._security_options = engine.get_security_options(info)
        self._shm_size = info["MemTotal"] // 2  # as on a normal host; Docker's 64 MB is too little for Ray
        self._create_volume(name, small_disks.get(layout.SHARED_DISK))
        client.volumes.create(f"{name}-objects", labels=self._labels)
        self._mounts = [Mount(layout.SHARED, name), Mount(layout.OBJECTS, f"{name}-objects"), *bind_read_only(mounts)]
        if layout.SHARED_DISK in small_disks:
            # Docker empties a tmpfs volume when its last container exits, and a fault may kill every node.
            self.start_node("shared-disk", None)

    def _create_volume(self, name: str, size: int | None) -> str:
        options = {"type": "tmpfs", "device": "tmpfs", "o": f"size={size}"} if size else {}
        self._client.volumes.create(name, driver_opts=options, labels=self._labels)
        return name

    def _create_small_disk(self, node: str, host_id: int) -> list[Mount]:
        if node not in self._small_disks:
            return []
        size = self._small_disks[node]
        work, tmp = (self._create_volume(f"{self._name}-{part}.{host_id}", size) for part in ("work", "tmp"))
        directories = layout.list_disk_directories(node)
        return [Mount(path, work if path == layout.WORK else tmp, no_copy=True) for path in directories]

    def _create_network(self) -> ipaddress.IPv4Network:
        """Create a network with static addresses: by default, Docker gives a replacement the dead node's address.

        Static addresses require an explicit subnet, so a temporary network is created first to find a free one.
        """
        with cache.lock_entry("docker", "subnets"):
            temporary_network = self._client.networks.create(self._name, internal=True, labels=self._labels)
            subnet = temporary_network.attrs["IPAM"]["Config"][0]["Subnet"]
            temporary_network.remove()
            self._client.networks.create(
                self._name,
                internal=True,
                ipam=IPAMConfig(pool_configs=[IPAMPool(subnet)]),
                # Even an internal network reaches the host, unless the host has no address on it.
                options={"com.docker.network.bridge.inhibit_ipv4": "true"},
                labels=self._labels,
            )
        return ipaddress.IPv4Network(subnet)

    def start_node(self, name: str, memory: int | None) -> ContainerNode:
        return self.node_group.add(lambda: self._start_container(name, memory))

    def _start_container(self, name: str, memory: int | None) -> ContainerNode:
        host_id = next(self._host_ids)
        address = str(self._subnet[host_id])
        with engine.wrap_errors(f"start {name}"):
            container = self._client.containers.create(
                self._image,
                entrypoint=list(layout.AGENT_COMMAND),
                name=f"{self._name}-{name}.{host_id}",
                hostname=name,
                labels=self._labels,
                stdin_open=True,  # without `detach`, it closes when the harness exits, which stops an orphan
                init=False,
                log_config=LogConfig(type="none"),
                network=self._name,
                networking_config={self._name: self._client.api.create_endpoint_config(ipv4_address=address)},
                dns=["127.0.0.1"],  # engines before 26 pass an internal network's queries to the host's resolver
                use_config_proxy=False,
                cap_drop=["ALL"],
                cap_add=get_capabilities(name),
                security_opt=self._security_options,
                mounts=[*self._create_small_disk(name, host_id), *self._mounts],
                shm_size=self._shm_size,
                mem_limit=memory,
                memswap_limit=memory,
            )
            return ContainerNode(container, address)


@contextmanager
def open_provider(
    lock: Lock, mounts: Mapping[str, Path], log: Callable[[str], None], small_disks: Mapping[str, int]
) -> Iterator[DockerProvider]:
    name = owner.generate_run_name()
    with engine.open_client() as client:
        image = build_image(client, lock, log)
        try:
            with engine.wrap_errors("create the run's network and shared directory"):
                provider = DockerProvider(client, name, image, mounts, small_disks)
            with closing(provider.node_group):
                yield provider
        finally:
            _remove_resources(client, f"{_PROVIDER_LABEL}={name}")


def remove_orphans() -> list[str]:
    with engine.open_client() as client, cache.lock_entry("docker", "sweep"):
        with engine.wrap_errors("list the resources of earlier runs"):
            containers, networks, volumes = _list_resources(client, OWNER_LABEL)
        owners = filter(owner.is_dead, {item["Labels"][OWNER_LABEL] for item in (*containers, *networks, *volumes)})
        return [name for label in owners for name in _remove_resources(client, f"{OWNER_LABEL}={label}")]


def _list_resources(client: DockerClient, label: str) -> tuple[list[dict[str, Any]], ...]:
    filters = {"label": label}
    containers, networks = client.api.containers(all=True, filters=filters), client.api.networks(filters=filters)
    return containers, networks, client.api.volumes(filters=filters)["Volumes"] or []


def _remove_resources(client: DockerClient, label: str) -> list[str]:
    def remove_container(container: dict[str, Any]) -> str:
        with suppress(NotFound):
            client.api.remove_container(container, force=True, v=True)
        return f"container {container['Names'][0].lstrip('/')}"

    with engine.wrap_errors("remove a run's containers, network and volume"), ThreadPoolExecutor() as pool:
        containers, networks, volumes = _list_resources(client, label)
        removed_names = list(pool.map(remove_container, containers))
        for network in networks:
            client.api.remove_network(network["Id"])
            removed_names.append(f"network {network['Name']}")
        for volume in volumes:
            client.api.remove_volume(volume["Name"])
            removed_names.append(f"volume {volume['Name']}")
    return removed_names
