"""Builds the objects for KubeRay: a RayJob with windthrow's pod templates, and its ConfigMaps."""

from dataclasses import dataclass
from typing import Any

from windthrow.cluster.backends.kubernetes.manifest import GATE_SCRIPT, RUN_LABEL, PodFactory
from windthrow.engines.services import HEAD
from windthrow.kuberay.rayjob import SUBMITTER, Group, PodTemplate, RayJob


@dataclass(frozen=True)
class ObjectBuilder:
    pods: PodFactory
    owners: list[dict[str, str]]
    job: RayJob
    ray_version: str
    worker_memory: int | None

    def build_config_maps(self) -> list[dict[str, Any]]:
        maps = self.job.config_maps
        return [{"metadata": self._make_metadata(self._qualify_name(name)), **body} for name, body in maps.items()]

    def build_rayjob(self) -> dict[str, Any]:
        workers = [
            {"groupName": group.name, "replicas": group.replicas, **self._make_group(group, "worker")}
            for group in self.job.workers
        ]
        head, submitter = self._make_group(self.job.head, HEAD), self._make_template(self.job.submitter, SUBMITTER)
        cluster = {"rayVersion": self.ray_version, "headGroupSpec": head, "workerGroupSpecs": workers}
        spec = {**self.job.settings, "submitterPodTemplate": submitter, "rayClusterSpec": cluster}
        metadata = self._make_metadata(self.pods.run)
        return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": metadata, "spec": spec}

    def _make_metadata(self, name: str) -> dict[str, Any]:
        return {"name": name, "labels": {RUN_LABEL: self.pods.run, **self.pods.labels}, "ownerReferences": self.owners}

    def _qualify_name(self, config_map: str) -> str:
        """Prefix the run's name, because other runs of the same manifest may share the namespace."""
        return f"{self.pods.run}-{config_map}"

    def _make_group(self, group: Group, role: str) -> dict[str, Any]:
        return {"rayStartParams": dict(group.start_params), "template": self._make_template(group.pod, role)}

    def _make_template(self, pod: PodTemplate, role: str) -> dict[str, Any]:
        template = self.pods.build_node_pod(role, self.worker_memory if role == "worker" else None)
        container = template["spec"]["containers"][0]
        # The operator sets a bash command. BASH_ENV runs the gate script before it.
        del container["command"]
        container["env"] = [*pod.env, {"name": "BASH_ENV", "value": GATE_SCRIPT}]
        container["volumeMounts"] += [{**mount, "name": f"own-{mount['name']}"} for mount in pod.mounts]
        for volume in ({**volume, "name": f"own-{volume['name']}"} for volume in pod.volumes):
            if source := volume.get("configMap"):
                volume["configMap"] = {**source, "name": self._qualify_name(source["name"])}
            template["spec"]["volumes"].append(volume)
        return template
