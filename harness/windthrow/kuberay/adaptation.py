"""Adapts a manifest to run under windthrow, and lists the changes. Only settings known to be harmless are kept."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from windthrow.cluster.plan import MAX_WORKERS, ClusterSpec
from windthrow.common.errors import InputError
from windthrow.common.values import FieldError
from windthrow.engines.services import HEAD
from windthrow.job import node_paths
from windthrow.job.spec import Workload
from windthrow.kuberay import manifest, versions
from windthrow.kuberay.manifest import RayManifest
from windthrow.kuberay.rayjob import Group, PodTemplate, RayJob
from windthrow.node import layout

_DEFAULT_CPUS = 2
_RESERVED_VARIABLES = ("PATH", "HOME", "PYTHONHOME", "BASH_ENV")
_NETWORK_VOLUME_TYPES = {"persistentVolumeClaim", "nfs", "csi"}
_ALLOWED_PARAMS = ("resources", "labels", "log-style", "log-color", "disable-usage-stats", "system-config")
_MANAGED_PARAMS = ("num-cpus", "dashboard-host", "block")


def get_implied_config(ray_manifest: RayManifest) -> dict[str, Any]:
    """Return the scenario keys that `ray_manifest` implies. A scenario may override them."""
    cluster = ray_manifest.job.ray_cluster_spec
    workers = min(_count_workers(cluster) or 1, MAX_WORKERS)
    spec = {"operator": "kuberay", "workers": workers, "cpus": _get_max_cpus(cluster)}
    return {"cluster": spec, "workload": {"retries": ray_manifest.job.backoff_limit}}


def check_worker_count(ray_manifest: RayManifest, spec: ClusterSpec) -> None:
    cluster = ray_manifest.job.ray_cluster_spec
    if len(cluster.worker_group_specs) > 1 and spec.workers != _count_workers(cluster):
        message = f"the manifest has {_count_workers(cluster)} workers in several groups; change their `replicas` there"
        raise FieldError(message, "cluster", "workers")


def _count_workers(cluster: manifest.RayClusterSpec) -> int:
    return sum(group.pod_count for group in cluster.worker_group_specs)


def _get_max_cpus(cluster: manifest.RayClusterSpec) -> int:
    return max(group.cpus or _DEFAULT_CPUS for group in cluster.worker_group_specs)


def build_default_rayjob(spec: ClusterSpec, retries: int) -> RayJob:
    settings = {"backoffLimit": retries, "submitterConfig": {"backoffLimit": 0}}
    return RayJob(Group(HEAD, 1, 0), [Group("workers", spec.workers, spec.cpus)], settings=settings)


@dataclass
class Adaptation:
    """The conversion of `ray_manifest` to `job`. `directory` is the scenario's."""

    ray_manifest: RayManifest
    spec: ClusterSpec
    workload: Workload
    directory: Path
    files: list[Path] = field(default_factory=list)
    _changes: list[str] = field(default_factory=list)
    _ignored: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        job, cluster = self.ray_manifest.job, self.ray_manifest.job.ray_cluster_spec
        # This drops `activeDeadlineSeconds`, which would include windthrow's own time.
        self._ignored.extend([*self.ray_manifest.other_kinds, *job.extra_fields, *cluster.extra_fields])
        runtime_env = self._adapt_runtime_env(job.runtime_env)
        settings = {
            "entrypoint": job.entrypoint,
            "backoffLimit": self.workload.retries,
            "submitterConfig": {"backoffLimit": job.submitter_config.backoff_limit},
            "runtimeEnvYAML": json.dumps(runtime_env),
        }
        head = self._adapt_group(HEAD, 1, cluster.head_group_spec.cpus, cluster.head_group_spec)
        workers = list(self._adapt_workers(cluster))
        submitter = self._adapt_pod(job.submitter_pod_template) if job.submitter_pod_template else PodTemplate()
        config_maps = {
            name: {"data": config_map.data, "binaryData": config_map.binary_data}
            for name, config_map in self.ray_manifest.config_maps.items()
        }
        system_config = re.findall(r'(\w+)\\?"\s*:\s*(\d+)', head.start_params.get("system-config", ""))
        variables = {entry["name"]: entry["value"] for entry in head.pod.env if "value" in entry}
        variables |= runtime_env["env_vars"] | {f"RAY_{name}": value for name, value in system_config}
        self.job = RayJob(head, workers, submitter, settings, config_maps, variables)
        pods = (submitter, head.pod, *(group.pod for group in workers))
        self.shares = {path: target for pod in pods for path, target in pod.shares.items()}

    def list_changes(self) -> list[str]:
        cpus = ", ".join(f"{group.name} {group.cpus}" for group in (self.job.head, *self.job.workers))
        changes = [*dict.fromkeys(self._changes)]
        changes.append(f"resources: no requests, limits or GPUs; Ray's logical CPUs are {cpus}")
        changes.append("restartPolicy: Never, so a container that exits gets a new pod")
        ignored = ", ".join(dict.fromkeys(self._ignored))
        return [*changes, f"ignored: {ignored}"] if ignored else changes

    def _adapt_runtime_env(self, runtime: manifest.RuntimeEnv) -> dict[str, Any]:
        self._ignored.extend(f"the runtime environment's {name}" for name in runtime.extra_fields)
        if runtime.model_fields_set & {"pip", "uv"}:
            self._changes.append("the runtime environment installs nothing: packages come from the stack")
        self._ignored.extend(f"pip's {option}" for option in versions.list_ignored_options(runtime))
        # Ray would let the manifest's variables override the scenario's.
        scenario_names = {*self.workload.env, *self.workload.env_from_host}
        env_vars = {name: value for name, value in runtime.env_vars.items() if name not in scenario_names}
        runtime_env: dict[str, Any] = {"env_vars": env_vars}
        if runtime.working_dir:
            root, path = self.directory.resolve(), (self.directory / runtime.working_dir).resolve()
            if self.workload.is_entrypoint and path.is_relative_to(root) and path.is_dir():
                runtime_env["working_dir"] = str(path.relative_to(root))
                self.files.append(self.directory / runtime_env["working_dir"])
            else:
                self._changes.append("working_dir: the job runs in the scenario's directory, with `workload.files`")
        return runtime_env

    def _adapt_workers(self, cluster: manifest.RayClusterSpec) -> Iterator[Group]:
        is_resized = self.spec.workers != _count_workers(cluster)
        has_new_cpus = self.spec.cpus != _get_max_cpus(cluster)
        if is_resized:
            self._changes.append(f"replicas: {self.spec.workers}, not {_count_workers(cluster)}")
        for group in cluster.worker_group_specs:
            if group.num_of_hosts > 1:
                self._ignored.append("numOfHosts")
            if count := self.spec.workers if is_resized else group.pod_count:
                yield self._adapt_group(group.group_name, count, self.spec.cpus if has_new_cpus else group.cpus, group)

    def _adapt_group(self, name: str, replicas: int, cpus: int | None, group: manifest.GroupSpec) -> Group:
        all_params = group.ray_start_params
        params = {key: value for key, value in all_params.items() if key in _ALLOWED_PARAMS}
        self._ignored += [*group.extra_fields, *(f"resources.{key}" for key in group.resources if key.lower() != "cpu")]
        self._ignored.extend(f"rayStartParams.{key}" for key in all_params if key not in (*params, *_MANAGED_PARAMS))
        return Group(name, replicas, _DEFAULT_CPUS if cpus is None else cpus, params, self._adapt_pod(group.template))

    def _adapt_pod(self, template: manifest.Template) -> PodTemplate:
        container, *sidecars = template.spec.containers
        self._changes.append(f"image: the node image, with the stack, in place of {container.image or 'yours'}")
        self._ignored += [key for key in template.spec.extra_fields | container.extra_fields if key != "restartPolicy"]
        self._ignored.extend(f"the container {sidecar.name}" for sidecar in sidecars)
        volumes = {volume.name: volume for volume in template.spec.volumes}
        kept_volumes, mounts, shares = {}, [], {}
        for mount in container.volume_mounts:
            volume, path = volumes.get(mount.name), posixpath.normpath(mount.mount_path)
            if path == "/dev/shm" or path in self.workload.mounts:
                continue  # every node already mounts these
            if volume and (source := self._adapt_volume_source(volume)):
                kept_volumes[mount.name] = {"name": mount.name, **source}
                mounts.append({"name": mount.name, "mountPath": path, "subPath": mount.sub_path})
            elif volume and _NETWORK_VOLUME_TYPES & volume.extra_fields.keys():
                shares[path] = self._map_network_volume(volume, path, mount.sub_path)
            else:
                self._ignored.append(f"the volume at {path}")
        return PodTemplate(list(self._adapt_variables(container)), list(kept_volumes.values()), mounts, shares)

    def _adapt_volume_source(self, volume: manifest.Volume) -> dict[str, Any] | None:
        if volume.config_map and volume.config_map.name in self.ray_manifest.config_maps:
            items = [{"key": item.key, "path": item.path} for item in volume.config_map.items]
            return {"configMap": {"name": volume.config_map.name, "items": items, "defaultMode": 0o755}}
        return None if volume.empty_dir is None else {"emptyDir": {}}

    def _map_network_volume(self, volume: manifest.Volume, path: str, subpath: str) -> str:
        """Return the volume's path in the shared directory. It is named by claim, as pods' mount paths may differ."""
        try:
            node_paths.check_path(path)
        except ValueError as error:
            raise InputError(f"{self.workload.rayjob}: the volume {volume.name}: {error}") from None
        self._changes.append(f"{path}: an empty directory, shared by the pods that mount it")
        match volume.extra_fields:
            case {"persistentVolumeClaim": {"claimName": name}} | {"nfs": {"path": name}}:
                pass
            case _:
                name = volume.name
        return layout.SHARED + posixpath.normpath(f"/{str(name).strip('/')}/{subpath}")

    def _adapt_variables(self, container: manifest.Container) -> Iterator[dict[str, Any]]:
        config_maps = self.ray_manifest.config_maps
        imports: list[manifest.Variable] = []
        for source in container.env_from:
            if source.config_map_ref and (config_map := config_maps.get(source.config_map_ref.name)):
                entries = config_map.data.items()
                imports += [manifest.Variable(name=source.prefix + key, value=text) for key, text in entries]
            else:
                self._ignored.append("envFrom")
        for variable in (*imports, *container.env):
            origin = variable.value_from or manifest.VariableSource()
            entry = origin.config_map_key_ref
            if variable.name in _RESERVED_VARIABLES:
                self._ignored.append(f"${variable.name}")
            elif origin.field_ref:
                yield {"name": variable.name, "valueFrom": {"fieldRef": origin.field_ref}}
            elif entry and entry.name in config_maps and entry.key in config_maps[entry.name].data:
                yield {"name": variable.name, "value": config_maps[entry.name].data[entry.key]}
            elif variable.value_from:
                self._ignored.append(f"${variable.name}")
            else:
                yield {"name": variable.name, "value": variable.value}
