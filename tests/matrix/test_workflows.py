import re
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["nightly", "pull-request"])
def test_each_workflow_step_is_a_make_target(name):
    jobs = YAML(typ="safe").load(ROOT / f".github/workflows/{name}.yml")["jobs"]
    steps = [step["run"] for job in jobs.values() for step in job["steps"] if "run" in step]
    targets = [re.match(r"make ([\w-]+)", step)[1] for step in steps]
    assert "matrix" in targets
    assert subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, capture_output=True).returncode == 0


def test_nightly_workflow_covers_every_backend_and_shard():
    jobs = YAML(typ="safe").load(ROOT / ".github/workflows/nightly.yml")["jobs"]
    matrix = jobs["shard"]["strategy"]["matrix"]
    assert f"BACKENDS='{' '.join(matrix['backend'])}'" in str(jobs["report"]["steps"])
    shard_count = int(re.search(r"SHARD=.*?/(\d+)", str(jobs["shard"]["steps"]))[1])
    assert matrix["shard"] == list(range(1, shard_count + 1))


def test_nightly_shards_partition_slow_tests():
    def collect_tests(*options):
        command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-m", "slow", "tests/cluster", *options]
        return [line for line in subprocess.check_output(command, cwd=ROOT, text=True).splitlines() if "::" in line]

    job = YAML(typ="safe").load(ROOT / ".github/workflows/nightly.yml")["jobs"]["slow-tests"]
    shard_count = re.search(r"make test-slow SHARD=.*?/(\d+)", str(job["steps"]))[1]
    shards = [*collect_tests("--shard", f"{index}/{shard_count}") for index in job["strategy"]["matrix"]["shard"]]
    assert sorted(shards) == sorted(collect_tests()) != []
