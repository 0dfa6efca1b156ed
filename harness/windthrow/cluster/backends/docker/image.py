"""Builds the node image, whose tag is a hash of all its inputs."""

import os
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import suppress

from docker import DockerClient, auth
from docker.credentials import StoreError
from docker.errors import APIError, BuildError, DockerException

from windthrow import stacks
from windthrow.cluster.backends import toolbox
from windthrow.cluster.backends.docker.engine import open_client, wrap_errors
from windthrow.common import cache, eviction, resources
from windthrow.common.errors import HarnessError
from windthrow.stacks import Lock

_CACHE_LABEL = "windthrow.cache"
_BUILD_TIMEOUT = 3600
_pushed_images: set[str] = set()


def build_image(client: DockerClient, lock: Lock, log: Callable[[str], None]) -> str:
    """Build the node image for `lock` unless the engine has it, and return its name."""
    base = (os.environ.get("WINDTHROW_BASE_IMAGE") or "python:{python}-slim").replace("{python}", lock.python)
    python = ".".join(lock.python.split(".")[:2])
    dockerfile = resources.get_path("docker") / "Dockerfile"
    toolbox_path = toolbox.build_toolbox(lock, log)
    key = cache.make_key(base, dockerfile.read_text(), lock.key, toolbox_path.name)
    name = f"windthrow-node:{key}"
    with cache.lock_entry("images", key), wrap_errors("build the node image"):
        if client.api.images(name, quiet=True):
            return name
        contents = {"Dockerfile": dockerfile, "stack": stacks.export_packages(lock, log), "toolbox": toolbox_path}
        log(f"building the node image on {base}")
        with tempfile.TemporaryFile(dir=cache.get_root()) as context:
            with tarfile.open(fileobj=context, mode="w", format=tarfile.GNU_FORMAT, dereference=True) as archive:
                for member, path in contents.items():
                    archive.add(path, member)
            context.seek(0)
            restrict_credentials(base, client)
            is_native = lock.architecture == client.info()["Architecture"]
            try:
                image, _ = client.images.build(
                    fileobj=context,
                    custom_context=True,
                    tag=name,
                    platform=None if is_native else f"linux/{lock.architecture}",
                    buildargs={"BASE": base, "PYTHON": python, "JAVA": "yes" if lock.needs_java else ""},
                    labels={_CACHE_LABEL: cache.make_key(cache.get_root())},
                    forcerm=True,
                    timeout=_BUILD_TIMEOUT,
                )
            except BuildError as error:
                output = "".join(entry.get("stream", "") for entry in error.build_log)
                advice = f"WINDTHROW_BASE_IMAGE names another base: Debian or Ubuntu, with python{python}"
                message = f"the node image did not build on {base}: {error.msg}\n{output[-1500:].strip()}\n{advice}"
                raise HarnessError(message) from error
        eviction.record_size(cache.get_root() / "images" / key, image.attrs["Size"])
        eviction.evict_entries(cache.get_root())
        remove_evicted_images(client)
    return name


def remove_evicted_images(client: DockerClient) -> None:
    """Remove the node images whose entries are no longer in the cache."""
    with eviction.lock_leases(cache.get_root()):
        for name in _list_images(client):
            if not (cache.get_root() / "images" / f"{name.rpartition(':')[2]}.used").exists():
                with suppress(APIError):  # a container still uses it
                    client.images.remove(name)


def _list_images(client: DockerClient) -> list[str]:
    images = client.images.list(filters={"label": f"{_CACHE_LABEL}={cache.make_key(cache.get_root())}"})
    return [name for image in images for name in image.tags]


def push_image(client: DockerClient, name: str, registry: str, log: Callable[[str], None]) -> str:
    """Push the image `name` to `registry`, skipping existing layers, and return its name there."""
    remote_name = f"{registry.rstrip('/')}/{name}"
    with cache.lock_entry("images", cache.make_key(remote_name)), wrap_errors(f"push {remote_name}"):
        if remote_name not in _pushed_images:
            log(f"pushing the node image to {registry}")
            client.api.tag(name, remote_name)
            restrict_credentials(remote_name, client)
            for line in client.api.push(remote_name, stream=True, decode=True):
                if "error" in line:
                    raise DockerException(line["error"])
            _pushed_images.add(remote_name)
    return remote_name


def restrict_credentials(image: str, client: DockerClient) -> None:
    """Use only the login for `image`. By default a build calls every credential helper, and fails if one does."""
    registry, credentials = auth.resolve_repository_name(image)[0], None
    # A public image needs no credentials, and the registry reports it if this one does.
    with suppress(DockerException, StoreError):
        credentials = auth.load_config().resolve_authconfig(registry)
    # The SDK has no public way to do this.
    client.api._auth_configs = auth.AuthConfig({"auths": {registry: credentials or {}}})


def purge_cache() -> list[str]:
    with open_client() as client, wrap_errors("remove the node images"):
        names = _list_images(client)
        for name in names:
            client.images.remove(name)
    return [f"image {name}" for name in names]
