import json
from pathlib import Path

import pytest

JOBS = Path(__file__).with_name("jobs")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == JOBS.parent:
            item.add_marker(pytest.mark.cluster)


@pytest.fixture(scope="session")
def run_job(run_scenario):
    """Run a script from `jobs` on the `ray-2.9` stack, which starts fastest. Keyword arguments are scenario keys."""

    def run_script(name, *arguments, workload=(), options=(), **config):
        workload = {"script": str(JOBS / f"{name}.py"), "args": arguments, **dict(workload)}
        if "verify" in workload:
            workload["verify"] = str(JOBS / f"{workload['verify']}.py")
        return run_scenario(json.dumps({"stack": "ray-2.9", "workload": workload, **config}, indent=1), **dict(options))

    return run_script
