"""Other host configurations, simulated with mock Docker engines, programs and proxies."""

import base64
import json
import socket
import socketserver
import sys
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from io import BytesIO

import pytest
from kubernetes.stream import ws_client
from websocket import WebSocketException

from windthrow.cluster import backends
from windthrow.cluster.backends.docker import engine, image
from windthrow.cluster.backends.kubernetes import api
from windthrow.cluster.backends.local import java
from windthrow.common.errors import HarnessError
from windthrow.node import layout
from windthrow.runner import capacity

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the local backend is for Linux")
INFO = {
    "ServerVersion": "28.0",
    "OSType": "linux",
    "Architecture": "x86_64",
    "MemTotal": 4 << 30,
    "DockerRootDir": "/var/lib/docker",
    "SecurityOptions": ["name=seccomp,profile=builtin"],
}


@pytest.fixture
def docker(monkeypatch):
    """Serve a mock Docker API. The yielded state has its mutable responses and each build's headers."""
    state = {"info": INFO, "version": {"ApiVersion": "1.45", "Components": [{"Name": "Engine"}]}, "builds": []}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(json.dumps(state.get(self.path.rpartition("/")[2], {})).encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            state["builds"].append(self.headers)
            self.do_GET()

    with (
        tempfile.TemporaryDirectory() as directory,
        socketserver.UnixStreamServer(f"{directory}/docker", Handler) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{directory}/docker")
        capacity._read_limits.cache_clear()
        yield state
        capacity._read_limits.cache_clear()
        server.shutdown()


@pytest.fixture
def install_program(tmp_path, monkeypatch):
    """Return a function that installs a shell script at the front of PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    monkeypatch.setattr(layout, "PATH", f"{tmp_path}:{layout.PATH}")

    def install_script(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return install_script


def test_podman_is_rejected(docker):
    assert [check.is_met for check in engine.check_prerequisites()] == [True]
    docker["version"]["Components"] = [{"Name": "Podman Engine"}]
    [check] = engine.check_prerequisites()
    assert not check.is_met and "this machine has Podman" in check.detail


def test_capacity_is_limited_to_docker_vm_memory(docker):
    host_capacity = capacity.Capacity("docker")
    assert host_capacity.get_parallelism() == 1
    with pytest.raises(HarnessError, match=r"needs 5\.0 GiB of memory, and this machine has 4\.0 GiB in all"):
        host_capacity.require_memory(5 << 30, "s/a")


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, ["no-new-privileges"]),
        ({"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}, []),
        ({"SecurityOptions": ["name=selinux"]}, ["no-new-privileges", "label=disable"]),
    ],
)
def test_security_options_support_snap_and_selinux(overrides, expected):
    assert engine.get_security_options(INFO | overrides) == expected


@pytest.mark.filterwarnings("ignore:docker-credential-absent")
@pytest.mark.parametrize(("base", "expected_user"), [("python:3.11-slim", None), ("mirror.test/python", "me")])
def test_build_ignores_broken_credential_helpers_and_sends_one_login(
    docker, install_program, tmp_path, monkeypatch, base, expected_user
):
    install_program("docker-credential-broken", "exit 1")
    install_program("docker-credential-good", """echo '{"Username": "me", "Secret": "made up"}'""")
    helpers = {"mirror.test": "good", "other.test": "broken", "third.test": "good"}
    (tmp_path / "config.json").write_text(json.dumps({"credsStore": "absent", "credHelpers": helpers}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with engine.open_client() as client:
        image.restrict_credentials(base, client)
        list(client.api.build(fileobj=BytesIO(b"context"), custom_context=True))
    auth_configs = json.loads(base64.urlsafe_b64decode(docker["builds"][0]["X-Registry-Config"]))
    assert {config.get("Username") for config in auth_configs.values()} == {expected_user}


def test_pod_attach_bypasses_proxy(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_server(("127.0.0.1", 0)) as proxy:
        connected_names = []

        def accept_and_close(listener, name):
            with suppress(OSError), listener.accept()[0]:
                connected_names.append(name)

        for listener, name in ((server, "server"), (proxy, "proxy")):
            threading.Thread(target=accept_and_close, args=(listener, name), daemon=True).start()
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "elsewhere.test")
        with pytest.raises((WebSocketException, OSError)):
            ws_client.create_websocket(api.make_direct_config(), f"ws://127.0.0.1:{server.getsockname()[1]}")
    assert connected_names == ["server"]


@pytest.fixture
def install_java(install_program, tmp_path, monkeypatch):
    """Return a function that mocks the first version on PATH, and the others in the system's JVM directory."""
    monkeypatch.setattr(java, "_JVM_DIRECTORY", tmp_path / "jvm")

    def install_versions(default_version, *other_versions):
        format_script = "echo '  java.home = /jdk-{0}' >&2; echo '  java.specification.version = {0}' >&2".format
        install_program("java", format_script(default_version))
        for version in other_versions:
            executable = tmp_path / "jvm" / version / "bin/java"
            executable.parent.mkdir(parents=True)
            executable.write_text(f"#!/bin/sh\n{format_script(version)}\n")
            executable.chmod(0o755)

    return install_versions


@on_linux
@pytest.mark.parametrize(
    ("java_versions", "spark_version", "expected"),
    [
        (["1.8"], "3.5.1", "1.8"),
        (["25", "17"], "4.3.0", "25"),
        (["25", "17"], "4.1.1", "17"),
        (["11", "21"], "4", "21"),
    ],
)
def test_spark_gets_a_supported_java(install_java, java_versions, spark_version, expected):
    install_java(*java_versions)
    assert str(java.find_java_home(spark_version)) == f"/jdk-{expected}"


@on_linux
@pytest.mark.parametrize(
    ("java_versions", "spark_version", "message"),
    [("1.8", "4.3.0", "17 or later, but .* is Java 8"), ("25", "3.5.1", "8 to 22, but .* is Java 25")],
)
def test_unsupported_java_is_rejected(install_java, java_versions, spark_version, message):
    install_java(java_versions)
    with pytest.raises(HarnessError, match=f"Spark {spark_version} needs Java {message}"):
        java.find_java_home(spark_version)


@pytest.mark.cluster
def test_nftables_failure_is_reported_before_missing_docker(install_program, tmp_path, monkeypatch):
    install_program("nft", "echo 'Error: Could not process rule: No such file or directory' >&2; exit 1")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    with pytest.raises(HarnessError, match=r"^the local backend needs nftables: rules do not load \(Error: Could not"):
        backends.select_backend(None)
