"""Substitutes, built from packages, for the images that a machine with registry access pulls."""

import shlex
import shutil
import tempfile
from pathlib import Path

from tests.support import packages
from windthrow.common import cache
from windthrow.common.programs.uv import obtain_interpreter

NODE_FILES = Path(__file__).with_name("kind_node")
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
PATH_INSTRUCTION = "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin"
BASE_PACKAGES = "python3,nftables,libgomp1"
PYTHONS = ("3.14", "3.15")
"""The versions of the shipped `-latest` stacks, copied from the host. Debian 12 supplies 3.11."""
JAVA_PACKAGES = ",default-jre-headless,procps"


def build_base_image(client, with_java):
    """Build a substitute for `python:3.15-slim`, with the Dockerfile's packages, which its build cannot fetch."""
    package_list = BASE_PACKAGES + (JAVA_PACKAGES if with_java else "")
    name = f"stand-in/base:{cache.make_key(package_list, PYTHONS)}"
    if not client.images.list(name):
        with tempfile.TemporaryDirectory() as scratch:
            archive = f"{scratch}/base.tar"
            prefixes = {f"/opt/python{version}": obtain_interpreter(version, print).parents[1] for version in PYTHONS}
            packages.run_command(
                *("mmdebstrap", "--variant=apt", f"--include={package_list}", "--dpkgopt=force-unsafe-io"),
                *(f'--customize-hook=cp -a {shlex.quote(str(source))} "$1{path}"' for path, source in prefixes.items()),
                *('--customize-hook=rm "$1/etc/apt/sources.list"', "bookworm", archive),
            )
            search_path = ":".join([PATH_INSTRUCTION, *(f"{path}/bin" for path in prefixes)])
            client.api.import_image_from_file(archive, repository=name, changes=[search_path])
    return name


def build_registry_image(client, system_root):
    """Build a substitute for `registry:2`."""
    name = f"stand-in/registry:{cache.make_key(system_root.name)}"
    if not client.images.list(name):
        files = [
            "-C",
            system_root,
            "usr/bin/docker-registry",
            "etc/docker/registry/config.yml",
            *_get_libc_args(system_root),
        ]
        _import_image(client, name, files, 'ENTRYPOINT ["docker-registry", "serve", "/etc/docker/registry/config.yml"]')
    return name


def build_kind_image(client, system_root):
    """Build a substitute for `kindest/node`, with static pod routes and no systemd, kindnetd, kube-proxy or CoreDNS."""
    files = cache.hash_contents((path.name, path) for path in (Path(__file__), *NODE_FILES.iterdir()))
    name = f"stand-in/kind-node:{cache.make_key(files, system_root.name, packages.KUBERNETES_VERSION)}"
    if not client.images.list(name):
        with tempfile.TemporaryDirectory() as scratch:
            programs = packages.install_kubernetes(Path(scratch, "kubernetes"))
            root = Path(scratch, "root")
            shutil.copytree(NODE_FILES, root / "kind")
            (root / "kind/manifests").mkdir()
            (root / "kind/default-cni.yaml").rename(root / "kind/manifests/default-cni.yaml")
            (root / "kind/version").write_text(f"v{packages.KUBERNETES_VERSION}")
            _save_system_images(client, system_root, programs, root / "kind")
            excluded_paths = (
                "./usr/share",
                "./usr/sbin/dockerd",
                "./usr/bin/docker",
                "./usr/bin/docker-registry",
                "./usr/bin/etcd",
            )
            _import_image(
                client,
                name,
                [
                    *(f"--exclude={path}" for path in excluded_paths),
                    "-C",
                    system_root,
                    ".",
                    "-C",
                    root,
                    "kind",
                    *_get_program_args(programs, "kubeadm", "kubectl", "kubelet"),
                ],
                'ENTRYPOINT ["tini-static", "--", "bash", "/kind/entrypoint.sh"]',
            )
    return name


def _save_system_images(client, system_root, programs, directory):
    """Save substitutes for the images that kubeadm would pull in `directory`, under kubeadm's names."""
    listing = packages.run_command(
        programs / "kubeadm", "config", "images", "list", "--kubernetes-version", packages.KUBERNETES_VERSION
    )
    names = {name.rpartition("/")[2].partition(":")[0]: name for name in listing.split()}

    busybox = ["-C", system_root, "usr/bin/busybox"]
    _import_image(client, names["pause"], busybox, 'ENTRYPOINT ["busybox", "sleep", "inf"]')
    (directory / "pause.name").write_text(names["pause"])
    packages.run_command("docker", "save", "--output", directory / "pause.tar", names["pause"])

    etcd = ["usr/bin/etcd", *_get_libc_args(system_root), *_get_program_args(NODE_FILES, "etcd")]
    _import_image(client, names["etcd"], [*busybox, *etcd, *_get_program_args(programs, *CONTROL_PLANE)])
    for program in CONTROL_PLANE:
        client.api.tag(names["etcd"], names[program])
    control_plane = [names[program] for program in ("etcd", *CONTROL_PLANE)]
    packages.run_command("docker", "save", "--output", directory / "control-plane.tar", *control_plane)
    for name in (names["pause"], *control_plane):
        client.images.remove(name)


def _get_libc_args(system_root):
    """Return tar arguments that add libc."""
    files = (path for pattern in ("ld-linux*", "libc.so.6") for path in system_root.glob(f"usr/lib/*/{pattern}"))
    return ["lib", "lib64", "usr/lib64", *(path.relative_to(system_root) for path in files)]


def _get_program_args(directory, *names):
    """Return tar arguments that put the programs `names` in `directory` first on the image's PATH."""
    return [*(f"--transform=s,^{name}$,usr/local/bin/{name}," for name in names), "-C", directory, *names]


def _import_image(client, name, tar_arguments, *changes):
    with tempfile.NamedTemporaryFile() as archive:
        packages.run_command("tar", "--create", "--file", archive.name, *tar_arguments)
        client.api.import_image_from_file(archive.name, repository=name, changes=[PATH_INSTRUCTION, *changes])
