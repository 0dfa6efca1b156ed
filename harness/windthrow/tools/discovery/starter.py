"""Generates an initial scenario for a user's script."""

import json
import os
from functools import partial
from pathlib import Path

from windthrow.tools.discovery import stack
from windthrow.tools.discovery.code import find_import_root
from windthrow.tools.discovery.job import DiscoveredJob

_TEMPLATE = """\
title: {title}
stack: {stack}
{services}cluster: {{engine: {engine}, workers: 2, cpus: 2}}
workload:
{workload}
{withheld}  # $WINDTHROW_SHARED, in `args` or `env`, is a directory that all nodes share: put checkpoints there
cases:
  healthy: {{}}
  node_loss:
    faults:
      - {{kind: kill, node_of_rank: 1, at: {{round: 5}}, replace_after: 5s}}
  reset:
    faults:
      - {{kind: reset, ranks: [0, 1], at: {{round: 5}}}}
"""
_to_yaml = partial(json.dumps, ensure_ascii=False)


def render_starter(script: Path, output: Path) -> str:
    script, directory = script.resolve(), output.resolve().parent
    job = DiscoveredJob(str(script), [], directory)
    root = find_import_root(script)
    if (data_path := (root.parent if stack.is_project(root.parent) else root) / "data").is_dir():
        for name, path in job.storage.list_allowed_mounts("data", data_path).items():
            job.storage.force_mount(name, os.path.relpath(path, directory))
    fields = job.build_fields()
    workload = fields["workload"] | ({} if "notebook" in job.entry else {"args": []})
    return _TEMPLATE.format(
        title=_to_yaml(f"{script.name} under node loss and a reset"),
        stack=_to_yaml(fields["stack"]),
        services="services: [s3]\n" if "services" in fields else "",
        engine=job.engine,
        withheld="".join(
            f"  # withheld, unless you add it to `mounts`: {_to_yaml(name)}, {_to_yaml(reason)}\n"
            for name, reason in job.storage.list_withheld().items()
        ),
        workload="\n".join(f"  {key}: {_to_yaml(value)}" for key, value in workload.items()),
    )
