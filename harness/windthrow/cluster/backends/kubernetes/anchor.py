"""A run's anchor: a Kubernetes Job that owns all the run's other objects, and runs while the harness is attached.

When it exits, Kubernetes deletes it and its dependents, so nothing leaks even after `kill -9`. If the harness dies
before attaching, it exits after two minutes, or after 30 if its pod cannot start.
"""

import tarfile
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from kubernetes.client import BatchV1Api
from kubernetes.client.exceptions import NotFoundException

from windthrow.cluster.backends.kubernetes import api, node
from windthrow.cluster.backends.kubernetes.attachment import Attachment
from windthrow.cluster.backends.kubernetes.manifest import ROLE_LABEL, RUN_LABEL, STORE_VOLUME, PodFactory
from windthrow.common import cache
from windthrow.common.errors import HarnessError
from windthrow.node import layout

ROLE = "anchor"
_CLAIM_TIMEOUT = 30


@contextmanager
def open_anchor(namespace: api.Namespace, pods: PodFactory, mounts: Sequence[Path]) -> Iterator[list[dict[str, str]]]:
    """Yield the `ownerReferences` for the run's objects."""
    name = f"{pods.run}-{ROLE}"  # KubeRay's submitter Job already has the run's name
    with namespace.connect("start the run", BatchV1Api) as batch:
        job = batch.create_namespaced_job(namespace.name, _build_job(name, pods))
    owners = [{"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job.metadata.uid}]
    try:
        with namespace.connect("create the run's shared directory") as core:
            if pods.claim:
                metadata = {"name": pods.run, "labels": job.metadata.labels, "ownerReferences": owners}
                claim = {"metadata": metadata, "spec": pods.claim}
                core.create_namespaced_persistent_volume_claim(namespace.name, claim)
            attachment = Attachment(core, namespace.name, _wait_for_pod(namespace, core, pods.run).metadata.name)
        with closing(attachment):
            _send_mounts(attachment, mounts)
            # It prints nothing more, but reading keeps the connection alive.
            reader = threading.Thread(target=attachment.receive, daemon=True)
            reader.start()
            try:
                with namespace.connect("start the run", BatchV1Api) as batch:
                    batch.patch_namespaced_job(name, namespace.name, {"spec": {"activeDeadlineSeconds": None}})
                yield owners
            finally:
                with suppress(OSError):
                    attachment.send(b"\n")
                reader.join(api.TIMEOUT)  # until the run's directory has been removed
    finally:
        with namespace.connect(f"remove {pods.run}", BatchV1Api) as batch, suppress(NotFoundException):
            batch.delete_namespaced_job(name, namespace.name, propagation_policy="Background")


def _build_job(name: str, pods: PodFactory) -> dict[str, Any]:
    pod = pods.build_base_pod(ROLE, ["bash", f"{layout.SCRIPTS}/pod_anchor.sh", f"/store/{pods.run}"])
    pod["spec"]["containers"][0]["volumeMounts"] = [{"name": STORE_VOLUME, "mountPath": "/store"}]
    pod["spec"]["terminationGracePeriodSeconds"] = 30
    # The deadline terminates a Job whose pod never starts. It is removed once the harness is attached.
    limits = {"backoffLimit": 0, "ttlSecondsAfterFinished": 0, "activeDeadlineSeconds": 3 * api.START_TIMEOUT}
    return {"metadata": {"name": name, "labels": pod["metadata"]["labels"]}, "spec": {"template": pod, **limits}}


def _wait_for_pod(namespace: api.Namespace, core: Any, run: str) -> Any:
    def has_started(pods: list[Any]) -> bool:
        return bool(pods) and not api.is_starting(pods[0])

    def wait_until_running(timeout: float) -> Any:
        selector = f"{RUN_LABEL}={run},{ROLE_LABEL}={ROLE}"
        return node.require_running(namespace.wait_for_pods(core, has_started, timeout, label_selector=selector)[0])

    with suppress(TimeoutError):
        return wait_until_running(_CLAIM_TIMEOUT)
    selector = f"involvedObject.kind=PersistentVolumeClaim,involvedObject.name={run}"
    events = core.list_namespaced_event(namespace.name, field_selector=selector).items
    if events and all(event.reason != "ProvisioningSucceeded" for event in events):
        for event in (event for event in events if event.reason in ("ProvisioningFailed", "FailedBinding")):
            advice = "WINDTHROW_STORAGE_CLASS must name a storage class that offers ReadWriteMany"
            raise HarnessError(f"the run got no shared volume: {event.message}\n{advice}")
    return wait_until_running(api.START_TIMEOUT)


def _send_mounts(attachment: Attachment, mounts: Sequence[Path]) -> None:
    with tempfile.TemporaryFile(dir=cache.get_root()) as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for index, source in enumerate(mounts):
                archive.add(source.resolve(), f"mount-{index}")
        with suppress(OSError):
            attachment.send(f"{file.tell()}\n".encode())
            file.seek(0)
            while data := file.read(1 << 20):
                attachment.send(data)
    if not attachment.receive():
        stderr = attachment.stderr.decode(errors="replace").strip()
        raise HarnessError(f"cannot copy the mounts to the run's directory: {stderr or 'its pod exited'}")
