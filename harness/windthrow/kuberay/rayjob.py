"""A backend-independent model of a RayJob, and of the status that the KubeRay operator reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

SUBMITTER = "submitter"
"""The name of the pod, and node, that submits the job to Ray and monitors it."""


@dataclass(frozen=True)
class PodTemplate:
    """The retained parts of a pod template, in Kubernetes' format."""

    env: Sequence[Mapping[str, Any]] = ()
    volumes: Sequence[Mapping[str, Any]] = ()
    """Only `configMap` and `emptyDir` volumes."""
    mounts: Sequence[Mapping[str, Any]] = ()
    shares: Mapping[str, str] = field(default_factory=dict)
    """Maps each network volume's mount path to its substitute in the shared directory."""


@dataclass(frozen=True)
class Group:
    name: str
    replicas: int
    cpus: int
    start_params: Mapping[str, str] = field(default_factory=dict)
    """The options of `ray start`."""
    pod: PodTemplate = field(default_factory=PodTemplate)


@dataclass(frozen=True)
class RayJob:
    head: Group
    workers: Sequence[Group]
    submitter: PodTemplate = field(default_factory=PodTemplate)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The rest of its `spec`, such as `entrypoint` and `backoffLimit`."""
    config_maps: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Maps a name to its `data` and `binaryData`."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The manifest's environment variables for the head and the job. They may set Ray's timeouts."""


class RayJobStatus(NamedTuple):
    """From a RayJob's `status`."""

    deployment: str
    """Such as `Running`, `Retrying`, `Complete` or `Failed`."""
    job: str
    """Ray's job status, such as `SUCCEEDED`."""
    cluster: str
    """The name of the RayCluster. Each retry has a new one."""
    reason: str = ""
    message: str = ""
