"""Forwards the isolated engine's published ports to this machine's loopback, as an ordinary engine would."""

import contextlib
import subprocess
import threading

from tests.support.dockerd import PDEATHSIG_ARGV


@contextlib.contextmanager
def forward_ports(client, engine_pid):
    events = client.events(decode=True, filters={"type": "container", "event": "start", "label": "io.x-k8s.kind.role"})
    thread = threading.Thread(target=_run_relays, args=(client, events, engine_pid))
    thread.start()
    try:
        yield
    finally:
        events.close()
        thread.join()


def _run_relays(client, events, engine_pid):
    relays = {}
    for event in events:
        for bindings in client.containers.get(event["Actor"]["ID"]).ports.values():
            for port in {binding["HostPort"] for binding in bindings or ()} - relays.keys():
                listen_address = f"TCP-LISTEN:{port},bind=127.0.0.1,reuseaddr,fork,nodelay"
                target_address = (
                    rf"EXEC:nsenter --target {engine_pid} --net socat STDIO TCP\:127.0.0.1\:{port}\,nodelay"
                )
                relays[port] = subprocess.Popen(
                    [*PDEATHSIG_ARGV, "socat", "-lf/dev/null", listen_address, target_address]
                )
    for relay in relays.values():
        relay.kill()
        relay.wait()
