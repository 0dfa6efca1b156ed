"""Spark: a standalone master on the head, and a worker daemon on each worker, all from the pyspark package."""

from windthrow.engines.base import DATA_PACKAGES, Daemon, DrainNotice, Engine, JobSettings, Outage, Trainer
from windthrow.engines.services import HEAD, NodeInfo, wrap_daemon
from windthrow.node import layout

_LOG, _WORK_DIRECTORY = "/tmp/spark/daemon.log", "/tmp/spark/work"
_MASTER_PORT = 7077
_DEPLOY_PACKAGE = "org.apache.spark.deploy"


class Spark(Engine):
    name = "spark"
    package = "pyspark"
    stack = "spark-latest"
    extras_by_package = frozendict(pyspark=("ml", "sql"))
    trainers = frozendict(xgboost_spark=Trainer(name, stack, {"xgboost": ">=1.7", "scikit-learn": "", **DATA_PACKAGES}))
    import_pattern = r"(pyspark|xgboost\.spark)\b"
    submit_commands = ("spark-submit",)
    connection_hint = "leave Spark's master unset"
    starts_in_working_directory = False
    job_process_pattern = r"CoarseGrainedExecutorBackend"
    wrapper_pattern = r"Py4J\w*Error|PythonException|SparkException|BarrierJob"
    frame_pattern = r"/site-packages/(py4j|pyspark)/"
    min_drain_version = "3.1"
    task_log_pattern = r"Executor: (?:Running|Finished) task .*\(TID (\d+)\)"
    # Spark tries the next port if one is in use, so each port has a range after it.
    ports = ((4040, 4059), (_MASTER_PORT, _MASTER_PORT), (20000, 20399))
    daemons = frozendict(
        master=Daemon(rf"{_DEPLOY_PACKAGE}\.master\.Master", HEAD),
        worker=Daemon(rf"{_DEPLOY_PACKAGE}\.worker\.Worker", "worker-0"),
        executor=Daemon(job_process_pattern, "worker-0"),
    )
    log_files = frozendict(workers=[f"{_WORK_DIRECTORY}/*/*/std*"], engine=[_LOG])
    # Nodes share the host's CPUs, which five optimizing JIT compilers would saturate. Without decommissioning, the
    # SIGPWR from `drain` kills the worker. Executors migrate their blocks only if the job enables that.
    settings = frozendict(
        JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1", SPARK_WORKER_OPTS="-Dspark.decommission.enabled=true"
    )

    def get_address(self, node: NodeInfo) -> str:
        return f"spark://{node.head_address}:{_MASTER_PORT}"

    def get_environment(self, node: NodeInfo) -> dict[str, str]:
        master = self.get_address(node)
        port_settings = ["spark.driver.port=20100", "spark.blockManager.port=20200"]
        return {
            # A script reads the first, and `spark-submit` the next two.
            "PYSPARK_SUBMIT_ARGS": f"--master {master} --conf {' --conf '.join(port_settings)} pyspark-shell",
            "MASTER": master,
            "SPARK_SUBMIT_OPTS": " ".join(f"-D{setting}" for setting in port_settings),
            "PYSPARK_PYTHON": layout.PYTHON,
            "SPARK_LOCAL_IP": node.address,
            "SPARK_LOG_DIR": "/tmp/spark",
        }

    def get_detection_seconds(self, outage: Outage, settings: JobSettings) -> float | None:
        """Assume Spark's documented defaults: a 120 s timeout, checked every 60 s. Python workers are unmonitored."""
        return None if outage is Outage.RANK_FROZEN else 180

    def get_start_command(self, node: NodeInfo) -> list[str]:
        launcher, common_args = f"{layout.STACK}/bin/spark-class", ["--host", node.address, "--webui-port", "20300"]
        if node.name == HEAD:
            command = [launcher, f"{_DEPLOY_PACKAGE}.master.Master", *common_args, "--port", str(_MASTER_PORT)]
            return wrap_daemon(_LOG, "New state: ALIVE", command)
        resource_args = ["--cores", str(node.cpus), *(["--memory", f"{node.memory >> 20}M"] if node.memory else [])]
        worker_args = ["--port", "20000", "--work-dir", _WORK_DIRECTORY, self.get_address(node)]
        command = [launcher, f"{_DEPLOY_PACKAGE}.worker.Worker", *common_args, *resource_args, *worker_args]
        return wrap_daemon(_LOG, "registered with master", command)

    def build_drain_notice(self, address: str, seconds: float) -> DrainNotice:
        script = 'until grep "$0" "$1"; do sleep 0.1; done'
        command = ["timeout", "60", "sh", "-c", script, f"Decommissioning worker .*-{address}-", _LOG]
        return DrainNotice(command, ("worker", "PWR"))
