"""Adds toxics to a peer's proxies, and measures their effect with firewall counters.

Toxiproxy counts bytes only when a connection closes, so the evidence comes from counters on the proxy's sockets: `data`
for inbound payload packets; `rst_sent` and `fin_sent` for connections that the proxy closed before either end.
"""

from __future__ import annotations

import itertools
import socket
import struct
import threading

from ..protocol.requests import AddToxic
from . import nft
from .intercept import ALIAS_SUBNET, Interceptor, Proxy

_STREAMS = ("upstream", "downstream")
_interceptors: list[Interceptor] = []
_start_lock = threading.Lock()
_toxics: dict[str, AddToxic] = {}


def intercept_links(address: str, engine_ports: list[list[int]], links: list[list[str]]) -> None:
    with _start_lock:
        if not _interceptors:
            _interceptors.append(Interceptor(address, engine_ports, _apply_active_toxics))
    _interceptors[0].add_links(links)


def check_server() -> None:
    for interceptor in _interceptors:
        interceptor.server.check_running()


def _list_proxies(request: AddToxic) -> list[Proxy]:
    proxies = _interceptors[0].proxies.values()
    return [proxy for proxy in proxies if proxy.peer == request.peer and proxy.traffic in request.classes]


def _apply_active_toxics(proxy: Proxy) -> None:
    for request in _toxics.values():
        if request.toxic != "disable" and proxy in _list_proxies(request):
            nft.run_script(f"add element ip {request.name} ports {{ {proxy.port} }}")
            _apply_toxic(request, proxy)


def _apply_toxic(request: AddToxic, proxy: Proxy) -> None:
    server = _interceptors[0].server
    if request.toxic == "disable":
        server.post(proxy.path, {"enabled": False})
        server.post(proxy.path, {"enabled": True})
        return
    config = {"type": request.toxic, "attributes": request.attributes}
    for stream in _STREAMS:
        server.post(f"{proxy.path}/toxics", {"name": f"{request.name}_{stream}", "stream": stream, **config})


def _scan_connections(proxies: list[Proxy], linger: bool | None) -> dict[int, int]:
    """Return the bytes received on each proxy's open connections. Set or clear zero linger unless `linger` is None."""
    ports = {proxy.port for proxy in proxies}
    byte_counts: dict[int, int] = {}
    for sock, local_port, remote_port, received_bytes in _interceptors[0].server.iterate_connections():
        for port in ports & {local_port, remote_port}:
            byte_counts[port] = byte_counts.get(port, 0) + received_bytes
            if linger is not None:
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", linger, 0))
    return byte_counts


def add_toxic(request: AddToxic) -> None:
    """Add a toxic to the proxies of `request.peer`. The pseudo-toxic `disable` closes their open connections."""
    with _interceptors[0].lock:
        proxies = _list_proxies(request)
        # Toxiproxy sets zero linger only on connections that start under `reset_peer`; on older ones it sends a FIN.
        byte_counts = _scan_connections(proxies, linger=True if request.toxic == "reset_peer" else None)
        open_ports = [port for port, count in byte_counts.items() if count or request.toxic != "disable"]
        nft.run_script(_build_counter_rules(request.name, request.peer, [proxy.port for proxy in proxies], open_ports))
        _toxics[request.name] = request
        for proxy in proxies:
            _apply_toxic(request, proxy)


def remove_toxic(name: str) -> None:
    with _interceptors[0].lock:
        request = _toxics.pop(name)
        proxies = [] if request.toxic == "disable" else _list_proxies(request)
        for proxy, stream in itertools.product(proxies, _STREAMS):
            _interceptors[0].server.delete(f"{proxy.path}/toxics/{name}_{stream}")
        if request.toxic == "reset_peer":
            _scan_connections(proxies, linger=False)
        nft.run_script(f"delete table ip {name}")


def _build_counter_rules(name: str, peer: str, ports: list[int], open_ports: list[int]) -> str:
    """Return the nft script. Both chains are on the socket side of NAT, where both legs have the proxy's port."""
    ingress, egress = [], []
    for leg, port in ((f"iif != lo ip saddr {peer}", "tcp dport"), (f"ip saddr {ALIAS_SUBNET}", "tcp sport")):
        ingress += [
            f"{leg} {port} @ports tcp flags & syn != 0 add @open {{ {port} }}",
            f"{leg} {port} @ports tcp flags & psh != 0 counter name data",
            f"{leg} {port} @ports tcp flags & (fin | rst) != 0 delete @open {{ {port} }}",
        ]
    for leg, port in ((f"ip daddr {peer}", "tcp sport"), (f"ip daddr {ALIAS_SUBNET}", "tcp dport")):
        egress += [f"{leg} {port} @open tcp flags & {flag} != 0 counter name {flag}_sent" for flag in ("rst", "fin")]
    lines = [
        f"table ip {name} {{",
        "counter data {}\ncounter rst_sent {}\ncounter fin_sent {}",
        "set ports { type inet_service; }",
        "set open { type inet_service; flags dynamic; size 65535; }",
        *("chain arriving {\ntype filter hook input priority 200", *ingress, "}"),
        *("chain leaving {\ntype filter hook output priority -300", *egress, "}"),
        "}",
        *(f"add element ip {name} ports {{ {port} }}" for port in ports),
        *(f"add element ip {name} open {{ {port} }}" for port in open_ports),
    ]
    return "\n".join(lines)
