"""Derives a stack from a manifest's images and runtime environment, or rejects a manifest with unknown versions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from windthrow.common import yaml_loader
from windthrow.common.errors import InputError
from windthrow.kuberay.manifest import Container, RayManifest, RuntimeEnv
from windthrow.stacks.spec import INDEX_OPTION

_LIBRARIES = ("xgboost", "lightgbm", "scikit-learn")
_RAY_IMAGE = re.compile(
    r"(?:.+/)?(?:rayproject|anyscale)/ray(?::(?:latest|(?P<ray>\d+\.\d+\.\d+)(?:\.[0-9a-f]{6})?)"
    r"(?:-slim)?(?:-py3(?P<python>\d+))?(?:-[a-z\d.-]+)?(?:@sha256:\w+)?)?"
)
_INDEX_VARIABLES = {
    **dict.fromkeys(("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"), "--index-url"),
    **dict.fromkeys(("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX"), "--extra-index-url"),
    **dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), "--find-links"),
}
_FILE_OPTIONS = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable"}
_UV_OPTIONS = {"--default-index": "--index-url", "--index": "--extra-index-url"}
_LONG_OPTIONS = {"-i": "--index-url", "-f": "--find-links", **_FILE_OPTIONS, **_UV_OPTIONS}
_WORKING_DIRECTORY = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"


def derive_stack(manifest: RayManifest, directory: Path) -> dict[str, Any]:
    """Return the value of a scenario's `stack`. `directory` is the scenario's."""
    runtime = manifest.job.runtime_env
    for key in sorted(runtime.extra_fields.keys() & {"conda", "container", "image_uri"}):
        raise _make_error(manifest, ["runtimeEnvYAML"], f"the versions in `{key}` cannot be read")
    ray_version, python = _read_images(manifest)
    stack: dict[str, Any] = {"python": python} if python else {}
    packages = ["ray[default,train,tune,data]" + (f"=={ray_version}" if ray_version else ""), *_LIBRARIES]
    options = list(_read_index_variables(manifest))
    working_directory = runtime.working_dir if (directory / runtime.working_dir).is_dir() else ""
    for line in (*runtime.pip, *runtime.uv):
        line = line.replace(f"file://{_WORKING_DIRECTORY}", (directory / working_directory).resolve().as_uri())
        if not line.startswith("-"):
            packages.append(line)
            continue
        option, value = _split_option(line)
        is_path = option in ("--requirement", "--find-links") and "://" not in value
        if is_path:
            value = os.path.normpath(Path(working_directory, value.removeprefix(f"{_WORKING_DIRECTORY}/")))
            if not (directory / value).exists():
                raise _make_error(manifest, ["runtimeEnvYAML"], f"{value} is not in the scenario's directory")
        if option == "--requirement" and is_path and "requirements" not in stack:
            stack["requirements"] = value
        elif INDEX_OPTION.fullmatch(text := f"{option} {value}".strip()):
            options.append(text)
        elif option in _FILE_OPTIONS.values():
            raise _make_error(manifest, ["runtimeEnvYAML"], f"cannot follow pip's option {option}")
    return stack | {"packages": packages} | ({"options": list(dict.fromkeys(options))} if options else {})


def list_ignored_options(runtime: RuntimeEnv) -> list[str]:
    """Return the names of the options in the package list that have no effect on the stack."""
    options = [_split_option(line)[0] for line in (*runtime.pip, *runtime.uv) if line.startswith("-")]
    return [option for option in options if option not in (*_LONG_OPTIONS.values(), "--no-index")]


def _split_option(line: str) -> tuple[str, str]:
    """Return the long name and the value of the option in `line`."""
    option, value = re.findall(r"^(-\w|--[\w-]+|-*)[ =]*(.*)", line)[0]
    return _LONG_OPTIONS.get(option, option), value


def _list_containers(manifest: RayManifest) -> Iterator[tuple[list[str | int], Container]]:
    """Yield each group's Ray container, after its path in the job's spec."""
    cluster = manifest.job.ray_cluster_spec
    suffix: list[str | int] = ["template", "spec", "containers", 0]
    yield ["rayClusterSpec", "headGroupSpec", *suffix], cluster.head_group_spec.template.spec.containers[0]
    for index, group in enumerate(cluster.worker_group_specs):
        yield ["rayClusterSpec", "workerGroupSpecs", index, *suffix], group.template.spec.containers[0]


def _read_images(manifest: RayManifest) -> tuple[str | None, str | None]:
    """Return the versions of Ray and Python in the images' tags. `rayVersion` does not choose what a pod runs."""
    first_image, ray_version, python = "", None, None
    for path, container in _list_containers(manifest):
        if not container.image:
            continue
        if not (match := _RAY_IMAGE.fullmatch(container.image)):
            raise _make_error(manifest, [*path, "image"], f"the versions in the image {container.image} cannot be read")
        if first_image and match["ray"] != ray_version:
            raise _make_error(manifest, [*path, "image"], f"the Ray in {container.image} differs from {first_image}")
        first_image, ray_version = first_image or container.image, match["ray"]
        python = python or (match["python"] and f"3.{match['python']}")
    declared_version = manifest.job.ray_cluster_spec.ray_version
    return ray_version or (declared_version if declared_version[:1].isdigit() else None), python


def _read_index_variables(manifest: RayManifest) -> Iterator[str]:
    variables: dict[str, str] = {}
    for path, container in _list_containers(manifest):
        for source in container.env_from:
            if source.config_map_ref and (config_map := manifest.config_maps.get(source.config_map_ref.name)):
                variables |= {source.prefix + name: value for name, value in config_map.data.items()}
        for index, variable in enumerate(container.env):
            if variable.name in _INDEX_VARIABLES and variable.value_from:
                raise _make_error(manifest, [*path, "env", index], f"the index in ${variable.name} cannot be read")
            variables[variable.name] = variable.value
    for name, value in (variables | manifest.job.runtime_env.env_vars).items():
        if name in _INDEX_VARIABLES:
            yield from (f"{_INDEX_VARIABLES[name]} {url}" for url in value.split())


def _make_error(manifest: RayManifest, path: list[str | int], cause: str) -> InputError:
    advice = "give the job's packages as `stack`, in a scenario with this file as `workload.rayjob`"
    return InputError(yaml_loader.format_error(manifest.source, ["spec", *path], f"{cause}; {advice}"))
