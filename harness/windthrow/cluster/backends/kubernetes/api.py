"""The connection to one namespace of a cluster."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kubernetes import client, config, watch
from urllib3.exceptions import HTTPError

from windthrow.common.errors import HarnessError

TIMEOUT = 120
START_TIMEOUT = 600
"""Allows time for the cluster to add a machine and pull the node image."""
_FATAL_REASONS = {"ErrImageNeverPull", "ImagePullBackOff", "CreateContainerConfigError", "CreateContainerError"}


def make_direct_config() -> Any:
    """Return a configuration for a loopback server that ignores HTTPS_PROXY."""
    # Without a proxy, the WebSocket client reads one from the environment. So set a dummy that is always bypassed.
    return client.Configuration(proxy="http://127.0.0.1:1", no_proxy="*")


class _ApiClient(client.ApiClient):
    def call_api(self, *args: Any, **kwargs: Any) -> Any:
        """Apply `TIMEOUT` to a request that has none. By default, it would wait forever."""
        return super().call_api(*args, **kwargs | {"_request_timeout": kwargs.get("_request_timeout") or TIMEOUT})


@dataclass(frozen=True)
class Namespace:
    name: str
    kubeconfig: str | None = None
    """None selects the user's kubeconfig."""
    context: str | None = None
    is_managed: bool = False
    """Whether this is windthrow's kind cluster, which listens on loopback and may have software installed in it."""

    @cached_property
    def _configuration(self) -> Any:
        """Cached, because a kubeconfig may run a credential plugin."""
        configuration = make_direct_config() if self.is_managed else client.Configuration()
        config.load_kube_config(self.kubeconfig, self.context, configuration, persist_config=False)
        return configuration

    @contextmanager
    def connect(self, action: str, api_class: Callable[[Any], Any] = client.CoreV1Api) -> Iterator[Any]:
        """Yield an `api_class` for one thread, and convert its errors during `action` to HarnessError."""
        try:
            with _ApiClient(self._configuration) as connection:
                yield api_class(connection)
        except client.ApiException as error:
            raise HarnessError(f"Kubernetes could not {action}: {_get_error_message(error)}") from error
        except (HTTPError, OSError, config.ConfigException) as error:
            raise HarnessError(f"Kubernetes could not {action}: {error}") from error

    def wait_for_pods(
        self, core: Any, predicate: Callable[[list[Any]], bool], timeout: float = TIMEOUT, **selector: str
    ) -> list[Any]:
        """Wait until `predicate` is true of the pods that match `selector`, and return them."""
        deadline = time.monotonic() + timeout
        while True:  # a proxy may close a watch at any time
            pod_list = core.list_namespaced_pod(self.name, **selector)
            pods = {pod.metadata.name: pod for pod in pod_list.items}
            if predicate(pod_list.items):
                return list(pod_list.items)
            if (remaining := deadline - time.monotonic()) <= 0:
                states = "; ".join(f"{name} is {describe_pod(pod)}" for name, pod in pods.items()) or "there is no pod"
                raise TimeoutError(f"after {timeout:.0f} s, {states}")
            version = pod_list.metadata.resource_version
            changes = self.watch_changes(core.list_namespaced_pod, remaining, resource_version=version, **selector)
            with closing(changes):
                for change in changes:
                    pods[change["object"].metadata.name] = change["object"]
                    if change["type"] == "DELETED":
                        del pods[change["object"].metadata.name]
                    if predicate(list(pods.values())):
                        return list(pods.values())

    def watch_changes(self, lister: Any, timeout: float = 30, **options: str) -> Any:
        """Watch for at most 30 seconds. Without `resource_version`, the stream starts with all existing objects."""
        duration = int(min(timeout, 30)) or 1
        return watch.Watch().stream(
            lister, namespace=self.name, **options, timeout_seconds=duration, _request_timeout=duration + TIMEOUT
        )


def _get_error_message(error: Any) -> str:
    with suppress(TypeError, ValueError, KeyError):
        return str(json.loads(error.body)["message"])
    return f"{error.reason} {error.body or ''}".strip()


def select_name(name: str) -> dict[str, Any]:
    return {"field_selector": f"metadata.name={name}"}


def is_starting(pod: Any) -> bool:
    statuses = (*(pod.status.init_container_statuses or ()), *(pod.status.container_statuses or ()))
    if any(status.state.waiting and status.state.waiting.reason in _FATAL_REASONS for status in statuses):
        return False
    return bool(pod.status.phase == "Pending" or (pod.status.phase == "Running" and not pod.status.pod_ip))


def describe_pod(pod: Any) -> str:
    states = [status.state.waiting or status.state.terminated for status in pod.status.container_statuses or ()]
    failed_conditions = [condition for condition in pod.status.conditions or () if condition.status != "True"]
    causes = [cause.message or cause.reason for cause in (pod.status, *states, *failed_conditions) if cause]
    return ": ".join([pod.status.phase, *[cause for cause in causes if cause][:1]])
