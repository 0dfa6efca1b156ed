"""Ray, started with `ray start` on each node."""

import json
import math
from collections.abc import Mapping

from windthrow.common.versions import UNRELEASED, get_version, is_older_than
from windthrow.engines.base import DATA_PACKAGES, Daemon, Dashboard, DrainNotice, Engine, JobSettings, Outage, Trainer
from windthrow.engines.services import HEAD, NodeInfo, wrap_fork_server
from windthrow.node import layout

_LOG_GLOB = "/tmp/ray/session_2*/logs"
_GCS_PORT, _DASHBOARD_PORT = 6379, 8265
_MAX_STORE_BYTES, _MIN_STORE_BYTES = 2 << 30, 80 << 20
# Each option's port and first release. Random ports would be indistinguishable from a collective's.
_PORT_OPTIONS = {
    "node-manager-port": (20000, "1.0"),
    "object-manager-port": (20001, "1.0"),
    "metrics-export-port": (20002, "1.0"),
    "dashboard-agent-listen-port": (20003, "1.9"),
    "dashboard-agent-grpc-port": (20004, "1.9"),
    "runtime-env-agent-port": (20005, "2.7"),
    "min-worker-port": (20100, "1.0"),
    "max-worker-port": (21999, "1.0"),
}
OPERATOR_PORTS = [_DASHBOARD_PORT, _PORT_OPTIONS["dashboard-agent-listen-port"][0]]
"""KubeRay polls the dashboard for the job's status, and kubelet probes each node's agent."""
JOB_LOGS = [f"{_LOG_GLOB}/job-driver-*.log"]
# Forks share a hash seed, so no script here may run the job's code. setup_worker.py execs a new interpreter for that.
_FORKED_SCRIPTS = (
    *("/workers/setup_worker.py", f"{layout.STACK}/bin/ray"),
    *("/log_monitor.py", "/autoscaler/_private/monitor.py", "/dashboard/dashboard.py"),
)
_AGENT_SCRIPTS = ("/dashboard/agent.py", "/runtime_env/agent/main.py")


def is_train_v2_enabled(settings: JobSettings) -> bool:
    default = not is_older_than(settings.versions, "ray", "2.51")
    return settings.environment.get("RAY_TRAIN_V2_ENABLED", str(default)).lower() in ("1", "true")


class _RayDashboard(Dashboard):
    usage_pattern = r"""\bray["', ]+(job|list|summary)\b|JobSubmissionClient|ray\.util\.state|:8265\b"""

    def wrap_command(self, command: list[str]) -> list[str]:
        script = f"{layout.ENGINE_SCRIPTS}/ray_await_jobs.py"
        return [layout.PYTHON, "-I", "-S", "-u", script, f"http://127.0.0.1:{_DASHBOARD_PORT}", *command]

    def list_missing_requirements(self, versions: Mapping[str, str]) -> list[str]:
        is_missing = "aiohttp-cors" not in versions and get_version(versions, "ray") not in (None, UNRELEASED)
        return [f"ray[default]=={versions['ray']}"] if is_missing else []


class Ray(Engine):
    name = "ray"
    package = "ray"
    stack = "ray-latest"
    extras_by_package = frozendict(ray=("data", "train", "tune"))
    trainers = frozendict(
        xgboost_ray=Trainer(
            name, "ray-2.9", {"xgboost-ray": "", **DATA_PACKAGES}, is_elastic=True, writes_checkpoints=False
        ),
        lightgbm_ray=Trainer(
            name, stack, {"lightgbm-ray": "", **DATA_PACKAGES}, can_rank=False, min_cpus=2, writes_checkpoints=False
        ),
        ray_train_xgboost=Trainer(name, stack, {"ray": ">=2.51", "xgboost": "", **DATA_PACKAGES}, is_elastic=True),
        ray_train_lightgbm=Trainer(name, stack, {"ray": ">=2.51", "lightgbm": "", **DATA_PACKAGES}, is_elastic=True),
    )
    import_pattern = r"(ray|xgboost_ray|lightgbm_ray)\b"
    submit_commands = ("ray job",)
    connection_hint = "call `ray.init()` without an address"
    checkpoints_by_default = True
    dashboard = _RayDashboard()
    job_process_pattern = r"^ray::(?!DashboardAgent|RuntimeEnvAgent|IDLE)"
    wrapper_pattern = (
        r"RayTaskError|RayActorError|ActorDiedError|TrainingFailedError|WorkerGroupError|ControllerError|TuneError"
        r"|WorkerCrashedError|RayXGBoostTrainingError|Tracked actor is not managed"
    )
    frame_pattern = r"/site-packages/ray/|^python/ray/"
    start_timeout_message = "Timed out waiting for file"  # newer raylets wait 15 s for their dashboard agent
    oom_message = "running low on memory"
    memory_log_pattern = rf"(?P<kill>killed due to the node {oom_message})|was [\d.]+GB (?:used )?/ (?P<limit>[\d.]+GB)"
    status_command = (f"{layout.STACK}/bin/ray", "status")
    status_pattern = r" *(?P<request>\{.*): \d+\+ pending (?P<kind>[a-z/ ]*[a-z]).*| *(?P<usage>[\d.]+/[\d.]+ CPU.*)"
    min_drain_version = "2.10"
    ports = ((_GCS_PORT, _GCS_PORT + 2), (_DASHBOARD_PORT, _DASHBOARD_PORT), (20000, 21999))
    daemons = frozendict(raylet=Daemon(r"^\S*/raylet ", "worker-0"), gcs=Daemon(r"^\S*/gcs_server ", HEAD))
    log_files = frozendict(
        workers=[f"{_LOG_GLOB}/worker-*.out", f"{_LOG_GLOB}/worker-*.err"],
        # A raylet that restarts within a session numbers its log file.
        engine=[f"{_LOG_GLOB}/raylet*.err", f"{_LOG_GLOB}/gcs_server.err"],
    )
    settings = frozendict(
        RAY_USAGE_STATS_ENABLED="0",
        RAY_AUTH_MODE="disabled",
        RAY_DEDUP_LOGS="0",
        # Nodes share the host's CPUs. At Ray's default niceness of 15, any other load starves its workers.
        RAY_worker_niceness="0",
        RAY_raylet_start_wait_time_s="300",
    )

    def can_fork(self, versions: Mapping[str, str]) -> bool:
        """Return False for Ray 1, which sets a variable for its workers that NumPy reads at import."""
        return not is_older_than(versions, self.package, "2")

    def get_address(self, node: NodeInfo) -> str:
        return f"{node.head_address}:{_GCS_PORT}"

    def get_environment(self, node: NodeInfo) -> dict[str, str]:
        return {"RAY_ADDRESS": self.get_address(node)}

    def get_detection_seconds(self, outage: Outage, settings: JobSettings) -> float | None:
        if outage is not Outage.RANK_FROZEN:
            interval = settings.read_seconds("RAY_health_check_period_ms", 3000)
            period = interval + settings.read_seconds("RAY_health_check_timeout_ms", 10000)
            return settings.read_seconds("RAY_health_check_failure_threshold", 5) * period / 1000
        # Ray Core never detects a frozen actor. Only Train v2 does; its default is documented, not measured.
        is_checked = settings.in_worker_group and is_train_v2_enabled(settings)
        return settings.read_seconds("RAY_TRAIN_WORKER_HEALTH_CHECK_TIMEOUT_S", 600) if is_checked else None

    def get_start_options(self, node: NodeInfo) -> dict[str, object]:
        """Return the options of `ray start`, except the head's address."""
        options: dict[str, object] = {}
        for name, (port, min_version) in _PORT_OPTIONS.items():
            if not is_older_than(node.versions, "ray", min_version):
                options[name] = port
        resources = dict(node.resources)
        options |= {"node-ip-address": node.address, "num-cpus": node.cpus}
        options["num-gpus"] = math.ceil(resources.pop("GPU", 0))
        options |= {"memory": math.ceil(resources.pop("memory"))} if "memory" in resources else {}
        options |= {"resources": json.dumps(resources)} if resources else {}
        store_bytes = min(node.memory * 3 // 10, _MAX_STORE_BYTES) if node.memory else _MAX_STORE_BYTES
        options["object-store-memory"] = max(store_bytes, _MIN_STORE_BYTES)
        if node.name == HEAD:
            options |= {"port": _GCS_PORT, "include-dashboard": str(node.has_dashboard).lower()}
            options |= {"dashboard-host": "0.0.0.0"} if node.has_dashboard else {}
            if is_older_than(node.versions, "ray", "1.11"):
                options |= {"redis-shard-ports": _GCS_PORT + 1, "gcs-server-port": _GCS_PORT + 2}
        return options

    def get_start_command(self, node: NodeInfo) -> list[str]:
        role_args = ["--head"] if node.name == HEAD else [f"--address={self.get_address(node)}"]
        command = ["env", f"{layout.STARTS_ENGINE_ENV}=1", f"{layout.STACK}/bin/ray", "start", *role_args]
        command += [f"--{name}={value}" for name, value in self.get_start_options(node).items()]
        if not node.uses_fork_server:
            return command
        if is_older_than(node.versions, "ray", "2.9") or node.has_dashboard:
            return wrap_fork_server(_FORKED_SCRIPTS, command)
        # By default, Ray's agents exit if their parent is not the raylet. With this they monitor a pipe from it.
        pipe_setting = "RAY_enable_pipe_based_agent_to_parent_health_check=1"
        return ["env", pipe_setting, *wrap_fork_server((*_FORKED_SCRIPTS, *_AGENT_SCRIPTS), command)]

    def build_drain_notice(self, address: str, seconds: float) -> DrainNotice:
        script = f"{layout.ENGINE_SCRIPTS}/ray_drain.py"
        return DrainNotice([layout.PYTHON, "-I", script, address, str(math.ceil(seconds))])
