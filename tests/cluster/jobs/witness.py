"""Opens a connection for each fault, triggers the fault with a log line, and reports what the endpoints observed.

The scenario's first fault creates the marker `begin`. Without it this run is the twin, and exits at once.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

SHARED_DIRECTORY = Path(os.environ["WINDTHROW_SHARED"])
SIGTERM_MONITOR_CODE = f"""
import signal, time
signal.signal(signal.SIGTERM, lambda *_: open("{SHARED_DIRECTORY}/notice", "w").write(str(time.monotonic())))
print(flush=True)
while True:
    open("{SHARED_DIRECTORY}/beats", "a").write(f"{{time.monotonic()}} ")
    time.sleep(0.05)
"""


def capture_error(action):
    try:
        return action()
    except TimeoutError:
        return "timeout"
    except OSError as error:
        return f"errno {error.errno}"


@ray.remote(num_cpus=0)
class Endpoint:
    def listen(self):
        self.server = socket.create_server(("", 0))
        return socket.gethostname(), self.server.getsockname()[1]

    def dial(self, address):
        self.connection = socket.socket()
        return capture_error(lambda: self.connection.connect(tuple(address)))

    def accept(self):
        self.connection, (peer, _) = self.server.accept()
        return peer

    def send(self, size):
        return capture_error(lambda: self.connection.sendall(b"x" * size))

    def receive(self, size, timeout=60):
        """Return the number of bytes received before EOF, or the error."""
        self.connection.settimeout(timeout)
        return capture_error(lambda: len(self.connection.makefile("rb").read(size)))

    def close(self):
        self.connection.close()
        self.server = None

    def has_file(self, path):
        return os.path.exists(path)

    def get_pid(self):
        return os.getpid()

    def monitor_sigterm(self):
        """Start the monitor detached, because Ray kills a worker's children when it receives SIGTERM."""
        command = ["setsid", "-f", sys.executable, "-c", SIGTERM_MONITOR_CODE]
        subprocess.Popen(command, stdout=subprocess.PIPE).stdout.readline()


def list_live_nodes():
    return {node["NodeManagerHostname"]: node for node in ray.nodes() if node["Alive"]}


def create_endpoint(name):
    strategy = NodeAffinitySchedulingStrategy(list_live_nodes()[name]["NodeID"], soft=False)
    return Endpoint.options(scheduling_strategy=strategy).remote()


def trigger_fault(name):
    """Block until the fault `name` is active: the scenario follows each fault with a command that creates a marker."""
    print(f"ready for {name}.")
    while not (SHARED_DIRECTORY / name).exists():
        time.sleep(0.01)


def time_call(call):
    start_time = time.monotonic()
    return call(), round(time.monotonic() - start_time, 2)


def transfer_bytes(size, **kwargs):
    sender.send.remote(size)
    return ray.get(receiver.receive.remote(size, **kwargs))


def connect_endpoints():
    address = ray.get(receiver.listen.remote())
    ray.get(sender.dial.remote(address))
    source = ray.get(receiver.accept.remote())
    assert transfer_bytes(5) == 5
    return address, source


def wait_until_fast(call):
    while time_call(call)[1] > 0.5:
        pass
    return "quick again"


def report_observation(name, **fields):
    print("saw", json.dumps({"fault": name, **fields}))
    if "still" not in fields:
        ray.get([sender.close.remote(), receiver.close.remote()])


ray.init()
if not (SHARED_DIRECTORY / "begin").exists():
    sys.exit()
sender, receiver = create_endpoint("worker-0"), create_endpoint("worker-1")

_, source = connect_endpoints()
trigger_fault("reset")
report_observation(
    "reset",
    receiver=transfer_bytes(5),
    sender=ray.get(sender.receive.remote(1)),
    source=source,
    true=socket.gethostbyname("worker-0"),
)

connect_endpoints()
trigger_fault("close")
report_observation("close", ends=ray.get([sender.receive.remote(1), receiver.receive.remote(1)]))

connect_endpoints()
trigger_fault("truncate")
report_observation("truncate", received=transfer_bytes(100))

connect_endpoints()
trigger_fault("latency")
report_observation(
    "latency", sent=time_call(lambda: transfer_bytes(5)), then=wait_until_fast(lambda: transfer_bytes(5))
)

connect_endpoints()
trigger_fault("bandwidth")
report_observation(
    "bandwidth", sent=time_call(lambda: transfer_bytes(40_000)), then=wait_until_fast(lambda: transfer_bytes(40_000))
)

connect_endpoints()
trigger_fault("blackhole")
report_observation("blackhole", first=transfer_bytes(5, timeout=1), then=ray.get(receiver.receive.remote(5)))

connect_endpoints()
trigger_fault("partition")
report_observation("partition", sent=time_call(lambda: transfer_bytes(5)))

address, _ = connect_endpoints()
trigger_fault("refuse")
old_result, new_result = transfer_bytes(5), ray.get(sender.dial.remote(address))
while ray.get(sender.dial.remote(address)):
    time.sleep(0.1)
report_observation("refuse", old=old_result, new=new_result)

trigger_fault("control")
report_observation(
    "control",
    call=time_call(lambda: ray.get(receiver.get_pid.remote()))[1],
    still=wait_until_fast(lambda: ray.get(receiver.get_pid.remote())),
)

trigger_fault("pause")
report_observation("pause", call=time_call(lambda: ray.get(receiver.get_pid.remote()))[1])

trigger_fault("exec")
report_observation("exec", marked=ray.get([sender.has_file.remote("/tmp/mark"), receiver.has_file.remote("/tmp/mark")]))

old_address = list_live_nodes()["worker-1"]["NodeManagerAddress"]
ray.get(receiver.monitor_sigterm.remote())
trigger_fault("kill")
while list_live_nodes().get("worker-1", {}).get("NodeManagerAddress") in (None, old_address):
    time.sleep(0.2)
receiver = create_endpoint("worker-1")
last_heartbeat = float((SHARED_DIRECTORY / "beats").read_text().split()[-1])
grace_seconds = last_heartbeat - float((SHARED_DIRECTORY / "notice").read_text())
connect_endpoints()
trigger_fault("reset again")
report_observation(
    "kill", lived=grace_seconds, marked=ray.get(receiver.has_file.remote("/tmp/mark")), reset=transfer_bytes(5)
)

trigger_fault("raylet")
try:
    while True:
        ray.get(sender.get_pid.remote())
        time.sleep(0.2)
except ray.exceptions.RayActorError as error:
    report_observation("raylet", still=type(error).__name__)
