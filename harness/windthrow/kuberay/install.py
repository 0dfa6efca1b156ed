"""Installs the KubeRay operator permanently in the kind cluster."""

import io
import json
import tarfile
from collections.abc import Callable, Mapping
from typing import Any

from windthrow.cluster.backends.docker import engine
from windthrow.cluster.backends.kind import cluster
from windthrow.common import cache
from windthrow.common.programs import kuberay

_NAME, _NAMESPACE = "kuberay-operator", "kube-system"
_IMAGE = f"windthrow-kuberay:{kuberay.VERSION}"
_KUBECTL = ("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", f"--namespace={_NAMESPACE}")
_SUBDIR = f"kuberay-{kuberay.VERSION}"


def install_operator(log: Callable[[str], None]) -> None:
    with engine.open_client() as client, cache.lock_entry("kind", "operator"):
        (machine,) = cluster.list_machines(client, "control-plane")
        if _IMAGE in cluster.run_command(machine, *_KUBECTL, "get", "deployments", "--output=wide"):
            return
        build = kuberay.build_operator(engine.get_architecture(), log)
        program = build.program.read_bytes()
        with engine.wrap_errors("import KubeRay's image"):
            if not client.api.images(_IMAGE, quiet=True):
                client.api.import_image_from_data(_build_archive({"operator": program}), repository=_IMAGE)
        cluster.load_image(client, _IMAGE, "control-plane", log)
        log(f"starting KubeRay {kuberay.VERSION}")
        files = {f"{_SUBDIR}/definitions/{path.name}": path.read_bytes() for path in build.definitions}
        object_list = {"apiVersion": "v1", "kind": "List", "items": _build_objects()}
        files[f"{_SUBDIR}/operator.json"] = json.dumps(object_list).encode()
        with engine.wrap_errors("copy KubeRay's definitions"):
            machine.put_archive("/", _build_archive(files))
        # Its definitions are too large for the annotation that a plain `apply` writes.
        cluster.run_command(machine, *_KUBECTL, "apply", "--server-side", f"--filename=/{_SUBDIR}/definitions")
        cluster.run_command(machine, *_KUBECTL, "apply", "--server-side", f"--filename=/{_SUBDIR}/operator.json")
        cluster.run_command(machine, *_KUBECTL, "rollout", "status", f"deployment/{_NAME}", "--timeout=120s")
        # Last, because `wait` fails on a definition that has no conditions yet.
        cluster.run_command(machine, *_KUBECTL, "wait", "--for=condition=Established", "crd", "--all")


def _build_archive(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def _build_objects() -> list[dict[str, Any]]:
    """Run the operator on the control plane and proxy through the API server, so it needs no DNS or Services."""
    metadata = {"name": _NAME, "namespace": _NAMESPACE}
    variables = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "6443"}
    container = {
        "name": "operator",
        "image": _IMAGE,
        "imagePullPolicy": "Never",
        "command": ["/operator", "--use-kubernetes-proxy", "--enable-leader-election=false", "--metrics-addr=0"],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
    }
    pod = {
        "containers": [container],
        "serviceAccountName": _NAME,
        "hostNetwork": True,
        "nodeSelector": {"node-role.kubernetes.io/control-plane": ""},
        "tolerations": [{"operator": "Exists"}],
    }
    labels = {"app": _NAME}
    deployment = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": _NAME},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": _NAME},
            "subjects": [{"kind": "ServiceAccount", **metadata}],
        },
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
    ]
