"""A user's KubeRay manifest: the keys that it implies, the parts that are kept, and its error messages."""

import json

import pytest

from windthrow.checker.analysis.secrets import create_record_scrubber
from windthrow.common import resources
from windthrow.common.errors import InputError
from windthrow.node import layout
from windthrow.runner.setup import get_unsupported_reason
from windthrow.scenario import cells
from windthrow.scenario.spec import Spec

MANIFEST = (resources.get_path("scenarios") / "scripts/rayjob.yaml").read_text()
SECOND_GROUP = """    workerGroupSpecs:
      - {groupName: small, minReplicas: 1, template: {spec: {containers: [{resources: {requests: {cpu: 500m}}}]}}}
"""
CLUSTER = """
kind: RayCluster
spec:
  headGroupSpec: {template: {spec: {containers: [{image: "rayproject/ray:latest"}]}}}
  workerGroupSpecs: [{groupName: all, replicas: 3, template: {spec: {containers: [{image: "rayproject/ray:latest"}]}}}]
"""


@pytest.fixture
def load_rayjob(tmp_path):
    def load_manifest(*changes, scenario="workload: {rayjob: job.yaml}", text=MANIFEST, encode=str.encode):
        for old, new in changes:
            assert old in text
            text = text.replace(old, new, 1)
        (tmp_path / "job.yaml").write_bytes(encode(text))
        (tmp_path / "train.py").touch()
        (tmp_path / "scenario.yaml").write_text(scenario)
        (cell,) = cells.load_cells(tmp_path / "scenario.yaml")
        return cell, cell.assemble_job()

    return load_manifest


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_manifest_sets_cluster_retries_and_stack(load_rayjob, encode):
    cell, job = load_rayjob(encode=encode)
    spec = cell.spec
    assert (spec.cluster.operator, spec.cluster.workers, spec.cluster.cpus, spec.workload.retries) == (
        "kuberay",
        2,
        2,
        1,
    )
    assert "ray[default,train,tune,data]==2.61.0" in spec.stack.packages
    assert job.rayjob.settings["entrypoint"] == "python /home/ray/code/train.py"
    assert json.loads(job.rayjob.settings["runtimeEnvYAML"]) == {"env_vars": {"ROUNDS": "9"}}
    assert job.rayjob.head.pod.env == [{"name": "STORAGE", "value": "/mnt/training"}]
    assert "XGBoostTrainer(" in job.rayjob.config_maps["boosting-code"]["data"]["train.py"]
    assert job.directories == {"/mnt/training": f"{layout.SHARED}/training"}


def test_image_sets_ray_and_python_versions(load_rayjob):
    stack = load_rayjob(text=MANIFEST.replace("ray:2.61.0", "ray:2.52.0-py312-cpu"))[0].spec.stack
    assert (stack.python, stack.packages[0]) == ("3.12", "ray[default,train,tune,data]==2.52.0")


def test_custom_image_uses_scenario_stack(load_rayjob):
    scenario = "stack: ray-2.9\nworkload: {rayjob: job.yaml}"
    assert load_rayjob(("rayproject/ray:2.61.0", "corp/trainer:7"), scenario=scenario)[0].spec.stack == "ray-2.9"


@pytest.mark.parametrize(
    "change",
    [
        ("pip: [xgboost]", "pip: [--index-url https://corp.test/simple, inhouse]"),
        ("pip: [xgboost]", "pip: {packages: [inhouse], pip_install_options: [-U, -i, https://corp.test/simple]}"),
        ('ROUNDS: "9"', "PIP_INDEX_URL: https://corp.test/simple"),
        ("name: STORAGE, value: /mnt/training", "name: UV_DEFAULT_INDEX, value: https://corp.test/simple"),
    ],
)
def test_manifest_index_url_applies_to_stack(load_rayjob, change):
    assert load_rayjob(change)[0].spec.stack.options == ("--index-url https://corp.test/simple",)


def test_manifest_requirements_file_applies_to_stack(load_rayjob, tmp_path):
    (tmp_path / "pins.txt").write_text("xgboost==2.1.4")
    change = ("pip: [xgboost]", "pip: ['-r ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/pins.txt']")
    assert load_rayjob(change)[0].spec.stack.requirements == "pins.txt"


def test_volume_claim_maps_to_one_directory_for_all_mounts(load_rayjob):
    job = load_rayjob(("{name: drive, mountPath: /mnt/training}", "{name: drive, mountPath: /data, subPath: runs}"))[1]
    assert job.rayjob.head.pod.shares == {"/data": f"{layout.SHARED}/training/runs"}
    assert job.rayjob.workers[0].pod.shares == {"/mnt/training": f"{layout.SHARED}/training"}


def test_manifest_timeouts_are_read_and_scenario_env_takes_precedence(load_rayjob):
    system_config = "system-config: " + json.dumps("""'{"health_check_failure_threshold": 20}'""")
    job = load_rayjob(('num-cpus: "0"', system_config), scenario="workload: {rayjob: job.yaml, env: {ROUNDS: 5}}")[1]
    assert job.rayjob.variables == {"STORAGE": "/mnt/training", "RAY_health_check_failure_threshold": "20"}
    assert json.loads(job.rayjob.settings["runtimeEnvYAML"]) == {"env_vars": {}}


def test_scrubbed_manifest_has_no_secrets_and_loads(load_rayjob, tmp_path):
    secret = "---\nkind: Secret\ndata: {url: cG9zdGdyZXM6Ly9ob3N0}\n"
    variable = "env:\n                - name: WANDB_API_KEY\n                  value: correct-horse-battery"
    text = MANIFEST.replace("env: [{name: STORAGE, value: /mnt/training}]", variable) + secret
    (tmp_path / "record/files").mkdir(parents=True)
    (tmp_path / "record/files/job.yaml").write_text(text)
    scrubbed_text = create_record_scrubber([tmp_path / "record"]).scrub_file("job.yaml", text.encode()).decode()
    assert ("correct-horse" in scrubbed_text, "cG9zdGdy" in scrubbed_text) == (False, False)
    assert load_rayjob(text=scrubbed_text)[1].rayjob.head.pod.mounts[0]["mountPath"] == "/home/ray/code"


def test_each_manifest_change_is_reported(load_rayjob):
    changes = "\n".join(
        load_rayjob(("  rayClusterSpec:\n", "  rayClusterSpec:\n    enableInTreeAutoscaling: true\n"))[
            1
        ].manifest_changes
    )
    for text in (
        "rayproject/ray:2.61.0",
        "head 0, trainers 2",
        "/mnt/training",
        "enableInTreeAutoscaling",
        "installs nothing",
    ):
        assert text in changes


def test_stored_spec_round_trips_with_and_without_manifest(load_rayjob):
    groups = ("    workerGroupSpecs:\n", SECOND_GROUP)
    cell, job = load_rayjob(groups)
    assert [(group.name, group.replicas, group.cpus) for group in job.rayjob.workers] == [
        ("small", 1, 1),
        ("trainers", 2, 2),
    ]
    assert Spec.model_validate(cell.spec.to_config()) == cell.spec
    assert load_rayjob(groups, scenario=json.dumps(cell.spec.to_config()))[1].rayjob == job.rayjob


def test_scenario_overrides_manifest(load_rayjob):
    job = load_rayjob(scenario="{cluster: {workers: 5, cpus: 3}, workload: {rayjob: job.yaml, retries: 0}}")[1]
    assert [(group.replicas, group.cpus) for group in job.rayjob.workers] == [(5, 3)]
    assert (job.rayjob.settings["backoffLimit"], "replicas: 5, not 2" in job.manifest_changes) == (0, True)


def test_raycluster_job_bypasses_shell_and_is_submitted_once(load_rayjob):
    job = load_rayjob(text=CLUSTER, scenario="workload: {rayjob: job.yaml, script: train.py, args: ['a; b $c']}")[1]
    assert json.loads(job.environment[layout.JOB_COMMAND_ENV])[-2:] == ["train.py", "a; b $c"]
    assert "a; b" not in job.rayjob.settings["entrypoint"]
    assert job.rayjob.settings["submitterConfig"] == {"backoffLimit": 0}


def test_pod_gets_no_host_paths_or_cluster_secrets(load_rayjob, tmp_path):
    (tmp_path.parent / "private.py").touch()
    job = load_rayjob(
        ("configMap: {name: boosting-code}", "hostPath: {path: /}"),
        ("value: /mnt/training", "valueFrom: {secretKeyRef: {name: keys, key: token}}"),
        ("python /home/ray/code/train.py", "python train.py ../private.py"),
        ("    pip:", "    working_dir: ..\n    pip:"),
    )[1]
    assert (job.rayjob.head.pod.volumes, job.rayjob.head.pod.env) == ([], [])
    assert sorted(job.files) == ["job.yaml", "train.py"]
    assert job.manifest_changes[-1].endswith("the volume at /home/ray/code, $STORAGE")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("backoffLimit: 1", "backoffLimit: many", r"job.yaml:8:3: spec.backoffLimit: .*integer"),
        ("backoffLimit: 1", "submissionMode: HTTPMode", r"job.yaml:8:3: spec.submissionMode: .*only K8sJobMode"),
        ("backoffLimit: 1", "clusterSelector: {a: b}", r"job.yaml:8:3: .*no cluster of its own"),
        ('rayVersion: "2.61.0"', "gcsFaultToleranceOptions: {}", r"job.yaml:14:5: .*needs a Redis"),
        ("pip: [xgboost]", "pip: [xgboost", r"job.yaml:10:3: spec.runtimeEnvYAML: this is not YAML"),
        ('num-cpus: "0"', "num-cpus: all", r"job.yaml:17:7: .*'all' is not a number of CPUs"),
        ("rayproject/ray:2.61.0", "corp/trainer:7", r"job.yaml:21:15: .*corp/trainer:7.*`stack`"),
        ("rayproject/ray:2.61.0", "rayproject/ray:2.9.3", r"job.yaml:38:17: .*differs.*2.9.3"),
        ("pip: [xgboost]", "pip: absent.txt", r"job.yaml:10:3: .*absent.txt"),
        ("pip: [xgboost]", "conda: training", r"job.yaml:10:3: .*conda.*`stack`"),
        ("kind: RayJob", "kind: RayService", r"job.yaml:1:1: .*found RayService, ConfigMap"),
        ("  entrypoint: python /home/ray/code/train.py\n", "", r"scenario.yaml:1:12: .*no entrypoint"),
    ],
)
def test_manifest_error_has_line(load_rayjob, old, new, expected):
    with pytest.raises(InputError, match=expected):
        load_rayjob((old, new))


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("{cluster: {operator: kuberay}, workload: {trainer: xgboost_dask}}", "KubeRay runs Ray, not dask"),
        ("workload: {rayjob: job.yaml, args: [one]}", "`args` has no effect with `rayjob`"),
        ("workload: {rayjob: absent.yaml}", "there is no file 'absent.yaml'"),
        ("{workload: {rayjob: job.yaml}, faults: [{kind: disk_full, where: head, at: {round: 1}}]}", "only `shared`"),
    ],
)
def test_features_unsupported_by_operator_are_rejected(load_rayjob, scenario, expected):
    with pytest.raises(InputError, match=expected):
        load_rayjob(scenario=scenario)


def test_only_kubernetes_backends_support_operator(load_rayjob):
    cell = load_rayjob()[0]
    backends = [name for name in ("local", "docker", "kind", "kubernetes") if not get_unsupported_reason(name, cell)]
    assert backends == ["kind", "kubernetes"]
