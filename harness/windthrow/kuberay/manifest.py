"""Parses the parts of a KubeRay manifest that windthrow uses. Other keys are kept so that they can be reported."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from windthrow.common import yaml_loader
from windthrow.common.errors import InputError
from windthrow.common.values import FieldError, Integer, Text
from windthrow.stacks.spec import check_requirement

Count = Annotated[Integer, Field(ge=0)]
_REDIS_ERROR = "Ray's fault tolerance needs a Redis, which windthrow does not have"


class _ManifestModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", alias_generator=to_camel, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_null_fields(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @property
    def extra_fields(self) -> dict[str, Any]:
        return self.model_extra or {}


class Reference(_ManifestModel):
    name: Text = ""
    key: Text = ""


class VariableSource(_ManifestModel):
    config_map_key_ref: Reference | None = None
    field_ref: dict[str, Text] | None = None


class Variable(_ManifestModel):
    name: Text
    value: Text = ""
    value_from: VariableSource | None = None


class EnvFromSource(_ManifestModel):
    prefix: Text = ""
    config_map_ref: Reference | None = None


class Mount(_ManifestModel):
    name: Text
    mount_path: Text
    sub_path: Text = ""


class KeyToPath(_ManifestModel):
    key: Text
    path: Text


class ConfigMapVolume(_ManifestModel):
    name: Text
    items: list[KeyToPath] = []


class Volume(_ManifestModel):
    name: Text
    config_map: ConfigMapVolume | None = None
    empty_dir: dict[str, Text] | None = None


class Resources(_ManifestModel):
    limits: dict[str, Text] = {}
    requests: dict[str, Text] = {}


class Container(_ManifestModel):
    name: Text = ""
    image: Text = ""
    env: list[Variable] = []
    env_from: list[EnvFromSource] = []
    resources: Resources = Resources()
    volume_mounts: list[Mount] = []


class PodSpec(_ManifestModel):
    containers: Annotated[list[Container], Field(min_length=1)]
    volumes: list[Volume] = []


class Template(_ManifestModel):
    spec: PodSpec


class GroupSpec(_ManifestModel):
    template: Template
    ray_start_params: dict[str, Text] = {}
    resources: dict[str, Text] = {}

    @model_validator(mode="after")
    def _validate_cpus(self) -> Self:
        if self._cpu_quantity and not re.fullmatch(r"\d*\.?\d+m?", self._cpu_quantity):
            raise FieldError(f"{self._cpu_quantity[:40]!r} is not a number of CPUs", "template")
        return self

    @property
    def _cpu_quantity(self) -> str | None:
        """The group's CPU quantity, with the operator's order of precedence."""
        spec = self.template.spec.containers[0].resources
        group_cpus = {name.lower(): amount for name, amount in self.resources.items()}.get("cpu")
        return group_cpus or self.ray_start_params.get("num-cpus") or spec.limits.get("cpu") or spec.requests.get("cpu")

    @property
    def cpus(self) -> int | None:
        if not (text := self._cpu_quantity):
            return None
        return math.ceil(float(text[:-1]) / 1000 if text.endswith("m") else float(text))


class WorkerGroupSpec(GroupSpec):
    group_name: Text
    replicas: Count = 0
    min_replicas: Count = 0
    max_replicas: Count = 2**31
    num_of_hosts: Count = 1
    suspend: bool = False

    @property
    def pod_count(self) -> int:
        return 0 if self.suspend else min(max(self.replicas, self.min_replicas), self.max_replicas) * self.num_of_hosts


class RayClusterSpec(_ManifestModel):
    ray_version: Text = ""
    head_group_spec: GroupSpec
    worker_group_specs: list[WorkerGroupSpec] = []

    @model_validator(mode="after")
    def _validate_groups(self) -> Self:
        if not self.worker_group_specs:
            raise FieldError("a distributed job requires at least one worker group", "workerGroupSpecs")
        names = [variable.name for variable in self.head_group_spec.template.spec.containers[0].env]
        if "gcsFaultToleranceOptions" in self.extra_fields or "RAY_REDIS_ADDRESS" in names:
            raise FieldError(_REDIS_ERROR, "gcsFaultToleranceOptions")
        return self


def _parse_yaml(text: Any) -> Any:
    try:
        return (YAML(typ="safe", pure=True).load(text) or {}) if isinstance(text, str) else text
    except (YAMLError, RecursionError) as error:
        raise ValueError(f"this is not YAML: {getattr(error, 'problem', error)}") from None


def _to_requirement_lines(value: Any) -> Any:
    """Convert a `pip` or `uv` value to the lines of a requirements file."""
    if not isinstance(value, dict):
        return [f"-r {value}"] if isinstance(value, str) else value
    argv = [*(value.get("pip_install_options") or ()), *(value.get("uv_pip_install_options") or ())]
    options = re.split(r" (?=-)", " ".join(map(str, argv))) if argv else []
    packages = _to_requirement_lines(value.get("packages", []))
    return [*options, *packages] if isinstance(packages, list) else packages


PackageLine = Annotated[Text, AfterValidator(lambda line: line if line.startswith("-") else check_requirement(line))]
Packages = Annotated[list[PackageLine], BeforeValidator(_to_requirement_lines)]


class RuntimeEnv(_ManifestModel):
    model_config = ConfigDict(alias_generator=None)

    env_vars: dict[str, Text] = {}
    working_dir: Text = ""
    pip: Packages = []
    uv: Packages = []


class SubmitterConfig(_ManifestModel):
    backoff_limit: Count = 2


class RayJobSpec(_ManifestModel):
    entrypoint: Text = ""
    backoff_limit: Count = 0
    submitter_config: SubmitterConfig = SubmitterConfig()
    submitter_pod_template: Template | None = None
    submission_mode: Text = "K8sJobMode"
    runtime_env: Annotated[RuntimeEnv, BeforeValidator(_parse_yaml)] = Field(RuntimeEnv(), alias="runtimeEnvYAML")
    ray_cluster_spec: RayClusterSpec

    @model_validator(mode="after")
    def _validate_submission_mode(self) -> Self:
        if self.submission_mode != "K8sJobMode":
            reason = "the other modes handle head loss differently, so a verdict would not apply to them"
            raise FieldError(f"windthrow runs only K8sJobMode, the default; {reason}", "submissionMode")
        return self


class ConfigMap(_ManifestModel):
    metadata: Reference
    data: dict[str, Text] = {}
    binary_data: dict[str, Text] = {}


class RayManifest(NamedTuple):
    job: RayJobSpec
    """For a RayCluster, a job with no entrypoint and no resubmission."""
    config_maps: Mapping[str, ConfigMap]
    other_kinds: list[str]
    source: yaml_loader.Map
    """The original RayJob or RayCluster document, for line numbers in error messages."""


def read_manifest(file: Path) -> RayManifest:
    documents = yaml_loader.load_all(file)
    kinds = [str(document.get("kind")) for document in documents]
    ray_documents = [document for document in documents if document.get("kind") in ("RayJob", "RayCluster")]
    if len(ray_documents) != 1:
        raise InputError(f"{file}:1:1: expected one RayJob or RayCluster, and found {', '.join(kinds) or 'nothing'}")
    (root,) = ray_documents
    if isinstance(root.get("spec"), dict) and "clusterSelector" in root["spec"]:
        reason = "this RayJob has no cluster of its own; give the RayCluster's manifest, and the job as `script`"
        raise InputError(yaml_loader.format_error(root, ["spec", "clusterSelector"], reason))
    if root["kind"] == "RayJob":
        job = _parse_model(RayJobSpec, root, "spec")
    else:
        cluster = _parse_model(RayClusterSpec, root, "spec")
        job = RayJobSpec.model_validate({"rayClusterSpec": cluster, "submitterConfig": {"backoffLimit": 0}})
    config_maps = [_parse_model(ConfigMap, document) for document in documents if document.get("kind") == "ConfigMap"]
    other_kinds = [kind for kind in kinds if kind not in (root["kind"], "ConfigMap")]
    return RayManifest(job, {config_map.metadata.name: config_map for config_map in config_maps}, other_kinds, root)


def _parse_model[P: _ManifestModel](model: type[P], root: yaml_loader.Map, *path: str) -> P:
    try:
        return model.model_validate(root.get(path[0], {}) if path else root)
    except ValidationError as error:
        detail = error.errors()[0]
        inner = detail.get("ctx", {}).get("error")
        cause = f"`{detail['loc'][-1]}` is missing" if detail["type"] == "missing" else str(inner or detail["msg"])
        location = [*path, *detail["loc"], *getattr(inner, "path", ())]
        raise InputError(yaml_loader.format_error(root, location, cause)) from None
