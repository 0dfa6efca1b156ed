"""Selects the user's cluster and namespace, and checks windthrow's permissions there."""

import os
from functools import cache
from typing import Any

from kubernetes import client, config

from windthrow.cluster.backends import CONTEXT_VARIABLE
from windthrow.cluster.backends.base import Prerequisite
from windthrow.cluster.backends.docker import engine
from windthrow.cluster.backends.kubernetes import api
from windthrow.cluster.backends.kubernetes.manifest import PodFactory
from windthrow.common.errors import HarnessError
from windthrow.common.values import format_unknown

REGISTRY_VARIABLE = "WINDTHROW_REGISTRY"
REQUESTS: dict[str, int | str] = {"cpu": "250m", "memory": 512 << 20}
PERMISSIONS = {
    "pods": ("create", "list", "watch", "delete", "deletecollection"),
    "pods/attach": ("get", "create"),
    "persistentvolumeclaims": ("create",),
    "events": ("list",),
    "jobs": ("create", "patch", "delete"),
}
"""Required by every run. Kubernetes itself rejects a run with an operator if further permissions are missing."""
_EXAMPLE = "examples/kubernetes/access.yaml"


def get_namespace() -> api.Namespace:
    """Return the namespace for `--context`. Never use the current context, which may be any cluster."""
    if not (context := os.environ.get(CONTEXT_VARIABLE)):
        raise HarnessError("select a kubeconfig context with --context; the current context is never used")
    return _load_namespace(os.environ.get("KUBECONFIG"), context, os.environ.get("WINDTHROW_NAMESPACE"))


@cache
def _load_namespace(kubeconfig: str | None, context: str, name: str | None) -> api.Namespace:
    try:
        contexts = {entry["name"]: entry["context"] for entry in config.list_kube_config_contexts(kubeconfig)[0]}
    except Exception as error:  # the client does not wrap its YAML parser's errors
        raise HarnessError(f"your kubeconfig cannot be read: {error}") from None
    if context not in contexts:
        raise HarnessError(format_unknown("context", context, contexts))
    name = name or contexts[context].get("namespace") or "default"
    if name == "default" or name.startswith("kube-"):
        raise HarnessError(f"windthrow does not run in {name!r}: set WINDTHROW_NAMESPACE to a dedicated one")
    return api.Namespace(name, kubeconfig, context)


def check_prerequisites() -> list[Prerequisite]:
    try:
        namespace = get_namespace()
    except HarnessError as error:
        return [Prerequisite("a context", False, str(error))]
    registry = os.environ.get(REGISTRY_VARIABLE)
    advice = f"set {REGISTRY_VARIABLE} to one that you can push to and the cluster can pull from, like example.com/team"
    return [
        Prerequisite("a context", True, f"{namespace.context}, in the namespace {namespace.name}"),
        *_check_access(namespace),
        Prerequisite("a registry", bool(registry), registry or advice),
        *engine.check_prerequisites(),
    ]


def _check_access(namespace: api.Namespace) -> list[Prerequisite]:
    permissions = [(verb, path) for path, verbs in PERMISSIONS.items() for verb in verbs]
    try:
        with namespace.connect("check your permissions", client.AuthorizationV1Api) as auth:
            missing = [f"{verb} {path}" for verb, path in permissions if not _is_allowed(auth, namespace, verb, path)]
    except HarnessError as error:
        return [Prerequisite("the cluster", False, str(error))]
    if missing:
        denial = f"in {namespace.name}, you may not {', '.join(missing)}; {_EXAMPLE} grants what is needed"
        return [Prerequisite("permissions", False, denial)]
    return [Prerequisite("permissions", True, "granted"), _check_admission(namespace)]


def _is_allowed(auth: Any, namespace: api.Namespace, verb: str, path: str) -> bool:
    resource, _, part = path.partition("/")
    group = "batch" if resource == "jobs" else ""
    attrs = {"namespace": namespace.name, "verb": verb, "group": group, "resource": resource, "subresource": part}
    return bool(auth.create_self_subject_access_review({"spec": {"resourceAttributes": attrs}}).status.allowed)


def _check_admission(namespace: api.Namespace) -> Prerequisite:
    """Dry-run a pod, which tests pod security, the quota and admission policies without creating anything."""
    image = f"{os.environ.get(REGISTRY_VARIABLE, 'registry.example.com')}/windthrow-node:trial"
    pod = PodFactory("trial", image, {"emptyDir": {}}, requests=REQUESTS).build_node_pod("worker", None)
    pod["metadata"]["generateName"] = "windthrow-"
    try:
        with namespace.connect("admit a node's pod") as core:
            core.create_namespaced_pod(namespace.name, pod, dry_run="All")
    except HarnessError as error:
        advice = f"A node runs as root, with NET_ADMIN and SYS_PTRACE over itself; {_EXAMPLE} allows that"
        return Prerequisite("admission for its pods", False, f"{error}\n{advice}")
    return Prerequisite("admission for its pods", True, "admitted")
