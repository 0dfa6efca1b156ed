"""Runs a command against a Docker engine: `python -m tests.support.engine docker|kind -- COMMAND...`.

It uses the machine's engine, with stock images, if that is reachable. Otherwise it starts an isolated engine with
substitute images, which requires root, Debian, cgroup v1 and, for kind, micromamba.
"""

import argparse
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import docker
from docker.errors import DockerException
from filelock import FileLock

from tests.support import dockerd, images, packages, ports


def has_host_engine():
    try:
        return docker.from_env().ping()
    except DockerException:
        return False


def run_isolated(backend, with_java, command):
    if sys.platform != "linux" or os.geteuid() != 0:
        raise SystemExit("Docker is unreachable, and an isolated engine requires root on Linux. Start Docker.")
    print(
        f"Docker is unreachable: using an isolated engine and substitute images, in {packages.CACHE_ROOT}",
        file=sys.stderr,
    )
    packages.CACHE_ROOT.mkdir(parents=True, exist_ok=True)
    with FileLock(packages.CACHE_ROOT / "lock"):
        packages.install_tools()
        system_root = packages.extract_system()
        os.environ["DOCKER_HOST"] = dockerd.HOST
        os.environ["PATH"] = f"{system_root / 'client'}{os.pathsep}{os.environ['PATH']}"
        with dockerd.run_engine(system_root) as (client, pid), ports.forward_ports(client, pid):
            with ThreadPoolExecutor() as pool:
                base_future = pool.submit(images.build_base_image, client, with_java)
                if backend == "kind":
                    os.environ["WINDTHROW_KIND_IMAGE"] = images.build_kind_image(client, system_root)
                    os.environ["WINDTHROW_TEST_REGISTRY_IMAGE"] = images.build_registry_image(client, system_root)
                os.environ["WINDTHROW_BASE_IMAGE"] = base_future.result()
            return subprocess.call(command)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["docker", "kind"])
    parser.add_argument("--java", action="store_true", help="put Java in the substitute base image, for Spark")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if has_host_engine():
        return subprocess.call(args.command)
    return run_isolated(args.backend, args.java, args.command)


if __name__ == "__main__":
    sys.exit(main())
