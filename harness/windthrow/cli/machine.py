"""The commands that manage the host: `doctor`, `clean`, `kind-up` and `kind-down`."""

import shutil
from typing import Annotated

import typer

from windthrow.cli import options
from windthrow.cli.process import print_error
from windthrow.common.errors import HarnessError
lazy from windthrow.cluster import backends
lazy from windthrow.cluster.backends import owner
lazy from windthrow.cluster.backends.docker import engine
lazy from windthrow.cluster.backends.kind import cluster
lazy from windthrow.cluster.backends.local.java import find_java_home
lazy from windthrow.common import cache, eviction
lazy from windthrow.common.programs import toxiproxy


def diagnose_host(backend: options.Backend = None, context: options.Context = None) -> None:
    """Report which backends this machine supports, and how to fix the others."""
    ready_flags = []
    for name in [backend] if backend else backends.NAMES:
        findings = backends.get_backend(name).check_prerequisites()
        ready_flags.append(all(finding.is_met for finding in findings))
        print(f"{name}: {'ready' if ready_flags[-1] else 'not ready'}")
        for finding in findings:
            print(f"  {'ok     ' if finding.is_met else 'MISSING'}  {finding.name}: {finding.detail}")
    if backend in (None, "local"):
        try:
            print(f"Java, for Spark on the local backend: {find_java_home('4.2')}")
        except HarnessError as error:
            print(f"Java, for Spark on the local backend: {error}")
    source = "built with Go" if shutil.which("go") else "downloaded from its release"
    print(f"Toxiproxy: {toxiproxy.find_on_path() or f'{source} on first use, and cached'}")
    cache.get_root().mkdir(parents=True, exist_ok=True)
    free_gb, limit_gb = shutil.disk_usage(cache.get_root()).free / 1e9, eviction.get_size_limit() / 1e9
    print(f"cache: {cache.get_root()} ({free_gb:.0f} GB free, limit {limit_gb:g} GB; a stack takes about 1 GB)")
    raise typer.Exit(0 if any(ready_flags) else 3)


def clean_host(
    strays: Annotated[bool, typer.Option("--strays", help="Only dead runs' resources; keep the caches.")] = False,
) -> None:
    """Remove the caches and the resources of killed runs. Records and live runs are not affected."""
    candidates = map(backends.get_backend, backends.NAMES)
    ready_backends = [backend for backend in candidates if all(item.is_met for item in backend.check_prerequisites())]
    for backend in ready_backends:
        for resource in backend.remove_orphans():
            print(f"removed {resource}")
    if strays:
        return
    if owner.is_any_alive():
        raise HarnessError("a run is using the cache, so it was kept; try again when that run has ended")
    for backend in ready_backends:
        for entry in backend.purge_cache():
            print(f"removed {entry}")
    for directory in (cache.get_root() / kind for kind in (*cache.EVICTABLE_KINDS, "owners", "leases")):
        if directory.exists():
            shutil.rmtree(directory)
            print(f"removed {directory}")


def start_kind() -> None:
    """Create the kind cluster unless it is running, and print the path of its kubeconfig."""
    backends.select_backend("kind")
    with engine.open_client() as client:
        cluster.ensure_cluster(client, print_error)
    print(cluster.get_kubeconfig_path())


def delete_kind() -> None:
    """Delete the kind cluster, and with it any run that is using it."""
    with engine.open_client() as client:
        was_deleted = cluster.delete_cluster(client, print_error)
        print_error("deleted the kind cluster" if was_deleted else "there is no kind cluster")
