"""The harness under signals, crashed helpers and full disks."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.processes import filter_alive, list_descendants
from windthrow.common import cache

JOBS = Path(__file__).with_name("jobs")
ROOT = JOBS.parents[2]
DELAYED_FAULT = {"kind": "reset", "between": ["head", "worker-0"], "at": {"after": "1h"}}


def write_scenario(directory, job, **config):
    workload = {"script": str(JOBS / f"{job}.py"), **config.pop("workload", {})}
    (directory / "s.yaml").write_text(
        json.dumps({"stack": "ray-2.9", "cluster": {"workers": 1}, "workload": workload, **config})
    )
    return [sys.executable, "-m", "windthrow", "run", "s.yaml", "--backend", "local", "--json"]


@contextmanager
def start_harness(directory, **config):
    """Yield the harness process and its descendants, once its job is running."""
    command = write_scenario(directory, "forever", **config)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, cwd=directory, start_new_session=True, **pipes) as harness:
        try:
            assert any(line.endswith("s] running the job\n") for line in harness.stderr)
            yield harness, list_descendants(harness)
        finally:
            if harness.poll() is None:
                harness.kill()


def list_survivors(processes):
    return filter_alive(psutil.wait_procs(processes, timeout=30)[1])


@pytest.mark.parametrize(("signum", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)], ids=["ctrl-c", "kill-9"])
def test_killed_harness_leaves_no_process_and_a_readable_record(windthrow, tmp_path, signum, status):
    with start_harness(tmp_path) as (harness, processes):
        assert {"raylet", "gcs_server"} <= {process.info["name"] for process in processes}
        commands = [process.info["cmdline"] or [] for process in processes]
        scratch_directory = next(Path(argv[-1]) for argv in commands if "switch" in " ".join(argv[:4]))
        os.killpg(harness.pid, signum)
        assert harness.wait(60) == status
    assert list_survivors(processes) == []
    assert not scratch_directory.exists()
    result = windthrow("show", *tmp_path.glob("results/2*"))
    assert result.cli_exit_code == 0
    assert "s/default: error" in result.stdout_text
    assert "worker-0 has joined" in result.stdout_text


def test_sigint_on_any_thread_ends_run(tmp_path):
    with start_harness(tmp_path) as (harness, processes):
        # Linux offers a signal first to the thread whose id it was sent to.
        os.kill(next(thread.id for thread in harness.threads() if thread.id != harness.pid), signal.SIGINT)
        assert harness.wait(60) == 130
    assert list_survivors(processes) == []


def test_toxiproxy_crash_is_error(tmp_path):
    with start_harness(tmp_path, faults=[DELAYED_FAULT]) as (harness, processes):
        for process in processes:
            if process.info["name"] == "toxiproxy-server":
                # The first proxy's exit ends the run, which stops the others.
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        run = json.loads(harness.communicate(timeout=120)[0])
    assert (run["verdict"], harness.returncode) == ("error", 3)
    assert "Toxiproxy died" in run["reason"]


def test_gigabyte_of_output_and_orphan_process_do_not_change_verdict(tmp_path):
    expect = {"verdict": "failed", "contains": "the needle"}
    command = write_scenario(tmp_path, "floods", workload={"env_from_host": ["TOKEN"]}, expect=expect)
    environment = os.environ | {"TOKEN": "hunter2hunter2"}
    with psutil.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as harness:
        peak_rss = 0
        while harness.poll() is None:
            with suppress(psutil.Error):
                processes = [
                    harness,
                    *(child for child in harness.children(True) if "toolbox/agent" in " ".join(child.cmdline())),
                ]
                peak_rss = max(peak_rss, sum(process.memory_info().rss for process in processes))
                harness.wait(0.2)
        run = json.loads(harness.stdout.read())
    assert (run["as_expected"], run["reason"]) == (True, "KeyError: '[secret]', at jobs/floods.py:13")
    assert 0 < peak_rss < 300e6
    contents = [path.read_bytes() for path in Path(run["dir"]).rglob("*") if path.is_file()]
    assert sum(map(len, contents)) < 20e6
    assert not any(b"hunter2" in content for content in contents)


@pytest.mark.parametrize("directory", ["scratch", pytest.param("results", marks=pytest.mark.slow)])
def test_full_host_disk_is_error(tmp_path, directory):
    mount_point = cache.get_root() / "scratch" if directory == "scratch" else tmp_path / "results"
    mount_point.mkdir(parents=True, exist_ok=True)
    job, size = ("fills", "64m") if directory == "scratch" else ("floods", "200k")
    command = write_scenario(tmp_path, job, workload={"env": {"TOKEN": "x"}})
    # Mount the small tmpfs in a private namespace.
    mount_command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs -o size={size} tmpfs "$0" && "$@"',
    ]
    result = subprocess.run([*mount_command, mount_point, *command], cwd=tmp_path, capture_output=True, text=True)
    run = json.loads(result.stdout)
    assert (run["verdict"], result.returncode) == ("error", 3)
    assert "is full" in run["reason"] or "No space left" in run["reason"]


@pytest.mark.slow
def test_fresh_clone_runs_first_scenario_as_unprivileged_user():
    user_kwargs = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as home_directory:
        subprocess.run(["git", "clone", "--quiet", ROOT, f"{home_directory}/clone"], check=True)
        if user_kwargs:
            for path in (Path(home_directory), *Path(home_directory).rglob("*")):
                shutil.chown(path, 65534, 65534)
        path = os.pathsep.join(part for part in os.get_exec_path() if not part.startswith(str(Path.home())))
        inherited_env = {
            name: value for name, value in os.environ.items() if name.startswith(("SSL_", "PIP_CERT", "OPENBLAS_"))
        }
        with subprocess.Popen(
            ["make", "scenario", "NAME=early_stop"],
            cwd=f"{home_directory}/clone",
            env={"HOME": home_directory, "PATH": path, "GOFLAGS": "-modcacherw", **inherited_env},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            **user_kwargs,
        ) as process:
            try:
                stdout, stderr = process.communicate()
            finally:
                if process.poll() is None:  # the test timed out, and make does not pass a kill on
                    os.killpg(process.pid, signal.SIGTERM)
    assert process.returncode == 0, stdout + stderr
    assert "Connection reset by peer (code: 104)" in stdout
    assert "whole_validation: passed" in stdout


@pytest.mark.slow
def test_node_disk_filled_by_exec_is_job_failure(run_scenario):
    # Dask starts fastest, and stores nothing in /dev/shm that could grow.
    fill_fault = {"kind": "exec", "node": "head", "command": "cat /dev/zero > /dev/shm/all; touch /tmp/filled"}
    scenario = {
        "cluster": {"engine": "dask", "workers": 1},
        "workload": {"script": str(JOBS / "saves_to_shm.py")},
        "faults": [{**fill_fault, "at": {"after": "0s"}}],
    }
    run = run_scenario(json.dumps(scenario, indent=1)).only_run
    assert (run["verdict"], run["reason"]) == (
        "failed",
        "OSError: [Errno 28] No space left on device, at jobs/saves_to_shm.py:10",
    )


SLOW_AGENT_CODE = """
import os, socket, time
is_agent = "dashboard/agent.py" in open("/proc/self/cmdline").read() and socket.gethostname() == "worker-0"
if is_agent and not os.path.exists("/tmp/slow-twice"):
    open("/tmp/slow-twice" if os.path.exists("/tmp/slow-once") else "/tmp/slow-once", "w").close()
    time.sleep(60)
"""


@pytest.mark.slow
def test_ray_start_is_retried_after_timeout(run_scenario, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SLOW_AGENT_CODE)
    (tmp_path / "job.py").write_text("import ray; ray.init(); print(ray.get(ray.remote(lambda: 'it works').remote()))")
    workload = {"script": "job.py", "files": ["sitecustomize.py"], "env": {"PYTHONPATH": "/windthrow/work"}}
    (tmp_path / "slow.yaml").write_text(json.dumps({"cluster": {"workers": 1}, "workload": workload}))
    # A forked agent does not load `sitecustomize`, and would not be slow.
    run = run_scenario(tmp_path / "slow.yaml", "--exact").only_run
    assert (run["verdict"], "it works" in run.read_output()) == ("passed", True), run
    assert run.read_output("engine").count("Timed out waiting for file") >= 2
