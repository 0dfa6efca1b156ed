"""Filters packets with nft. Scripts contain only generated addresses, ports and names, never scenario text."""

from __future__ import annotations

import json
import subprocess

from ..protocol.requests import AddFilter

_all_peers: set[str] = set()


def _run_nft(*args: str, script: str = "") -> str:
    result = subprocess.run(["nft", *args], input=script, capture_output=True, text=True, timeout=60)
    if result.returncode:
        raise RuntimeError(f"nft failed: {result.stderr.strip()}")
    return result.stdout


def run_script(script: str) -> None:
    """Apply `script` atomically."""
    _run_nft("-f", "-", script=script + "\n")


def read_counters(table: str) -> dict[str, int]:
    """Return the packet count of each named counter in `table`."""
    entries = json.loads(_run_nft("--json", "list", "counters", "table", "ip", table))["nftables"]
    return {entry["counter"]["name"]: entry["counter"]["packets"] for entry in entries if "counter" in entry}


def format_ports(ranges: list[list[int]]) -> str:
    return "{ " + ", ".join(f"{first}-{last}" for first, last in ranges) + " }"


def add_filter(request: AddFilter) -> None:
    ports, peers = format_ports(request.engine_ports), ", ".join(request.peers)
    selectors = {
        "all": [""],
        "control": [f"tcp dport {ports}", f"tcp sport {ports}"],
        "collective": [f"tcp dport != {ports} tcp sport != {ports}"],
    }[request.traffic]
    verdict = {
        "drop": "counter name hit drop",
        "refuse": "tcp flags & (syn | ack) == syn counter name hit reject with tcp reset",
    }[request.action]
    # Filter on ingress, before NAT: the sender gets no error, as on a real network, and ports are untranslated. Proxied
    # packets arrive on `lo` with the peer's address, and have already passed this chain.
    rules = "\n".join(f"iif != lo ip saddr {{ {peers} }} {selector} {verdict}" for selector in selectors)
    run_script(f"""
        table ip {request.name} {{
            counter hit {{}}
            chain arriving {{
                type filter hook prerouting priority -350
                {rules}
            }}
        }}""")


def block_traffic(open_ports: list[int]) -> None:
    """Block a pod's egress to everything but the run's other nodes. Any host may still connect to `open_ports`.

    Unlike a NetworkPolicy, this works with any network plugin. It filters only by address: a reply to Toxiproxy is
    redirected to loopback, but still has its original interface.
    """
    reply_rules = (f"tcp sport {port} ct direction reply accept" for port in open_ports)
    rules = ["ip daddr 127.0.0.0/8 accept", "ip daddr @peers accept", "ip6 daddr ::1 accept", *reply_rules]
    # A lost node must not respond, and its address may have been reassigned to another pod.
    rules += ["ip daddr @former drop", "reject"]
    run_script(f"""
        table inet fence {{
            set peers {{ type ipv4_addr; }}
            set former {{ type ipv4_addr; }}
            chain output {{ type filter hook output priority 0; {"; ".join(rules)}; }}
        }}""")


def admit_peers(addresses: list[str]) -> None:
    peers = set(addresses)
    _all_peers.update(peers)
    changes = ["flush set inet fence peers", *(f"add element inet fence peers {{ {ip} }}" for ip in peers)]
    run_script("\n".join([*changes, *(f"add element inet fence former {{ {ip} }}" for ip in _all_peers - peers)]))
