"""Routes a peer's connections to this node through Toxiproxy, whichever ports they use.

There is one proxy per listening port and peer. The firewall redirects the peer's connection to the proxy, and rewrites
the source of the upstream connection to the peer's address, because XGBoost's tracker distributes the address it sees.
A route exists only while its port listens, or a refused connection would become one that closes at once.
"""

from __future__ import annotations

import itertools
import socket
import struct
import threading
import time
from dataclasses import dataclass
from typing import Callable, Iterator

from . import channel, nft
from .server import ToxiproxyServer

ALIAS_SUBNET = "127.78.0.0/16"
"""Loopback addresses that represent peers. A proxy connects to its peer's alias, on the proxy's own port number."""
_FIRST_PORT, _LAST_PORT = 61000, 65535
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_REQUEST_AND_DUMP = 0x301
_ERROR, _DONE = 2, 3
_LISTEN = 1 << 10


@dataclass(frozen=True)
class Proxy:
    port: int
    peer: str
    traffic: str

    @property
    def path(self) -> str:
        return f"/proxies/p{self.port}"


class Interceptor:
    def __init__(self, address: str, engine_ports: list[list[int]], on_new_proxy: Callable[[Proxy], None]) -> None:
        self.server = ToxiproxyServer()
        self.lock = threading.RLock()
        self.proxies: dict[tuple[str, int], Proxy] = {}
        self._address = address
        self._engine_ports = engine_ports
        self._on_new_proxy = on_new_proxy
        self._links: set[tuple[str, str]] = set()
        self._aliases: dict[str, str] = {}
        self._routes: set[tuple[str, int]] = set()
        self._listening_ports: set[int] = set()
        self._proxy_ports = itertools.count(_FIRST_PORT)
        nft.run_script(f"""
            table ip windthrow {{
                set proxied {{ type ipv4_addr . inet_service; }}
                map to_proxy {{ type ipv4_addr . inet_service : inet_service; }}
                map to_listener {{ type inet_service : inet_service; }}
                chain early {{
                    type filter hook prerouting priority -300
                    iif lo accept
                    ip saddr . tcp dport @proxied accept
                }}
                chain front {{
                    type nat hook prerouting priority -100
                }}
                chain back {{
                    type nat hook output priority -110
                    ip daddr {ALIAS_SUBNET} meta l4proto tcp dnat to {address} : tcp dport map @to_listener
                }}
                chain source {{
                    type nat hook postrouting priority 90
                }}
                chain late {{
                    type filter hook output priority 0
                    ct status dnat accept
                }}
            }}""")
        to_proxy = f"meta l4proto tcp dnat to {address} : ip saddr . tcp dport map @to_proxy"
        try:
            # `socket` matches only while a socket is bound to the port; the poller detects that with a delay.
            nft.run_script(f"add rule ip windthrow front socket transparent 0 {to_proxy}")
        except RuntimeError:  # this kernel lacks nft_socket
            nft.run_script(f"add rule ip windthrow front {to_proxy}")
        channel.start_thread(self._poll_listeners)

    def add_links(self, links: list[list[str]]) -> None:
        """Intercept `links`: pairs of a peer's address and `control` or `collective`."""
        with self.lock:
            new_links = sorted({(peer, traffic) for peer, traffic in links} - self._links)
            rules = (rule for link in new_links for rule in self._build_rules(*link))
            nft.run_script("\n".join(f"add rule ip windthrow {rule}" for rule in rules))
            self._links.update(new_links)
            self._update_routes(_list_ports(self._address))

    def _build_rules(self, peer: str, traffic: str) -> Iterator[str]:
        if peer not in self._aliases:
            self._aliases[peer] = alias = f"127.78.0.{len(self._aliases) + 1}"
            yield f"source meta l4proto tcp ct original ip daddr {alias} snat to {peer}:{_FIRST_PORT}-{_LAST_PORT}"
        # A SYN that precedes its proxy reaches the kernel. Without a listener it is refused, correctly. With one, the
        # SYN-ACK is blocked, and the retransmitted SYN reaches the proxy, however late the poller is.
        ports = f"{'' if traffic == 'control' else '!='} {nft.format_ports(self._engine_ports)}"
        flags = "tcp flags & (syn | ack) =="
        yield f"early ip saddr {peer} tcp dport {ports} {flags} syn notrack"
        yield f"late ip daddr {peer} tcp sport {ports} {flags} syn | ack reject with tcp reset"

    def _poll_listeners(self) -> None:
        while True:
            time.sleep(0.05 * channel.poll_multiplier)
            with self.lock:
                if (ports := _list_ports(self._address)) != self._listening_ports:
                    self._update_routes(ports)

    def _get_traffic(self, port: int) -> str:
        return "control" if any(first <= port <= last for first, last in self._engine_ports) else "collective"

    def _update_routes(self, ports: set[int]) -> None:
        self._listening_ports = ports
        targets = ports - {proxy.port for proxy in self.proxies.values()}
        routes = {(peer, port) for peer, kind in self._links for port in targets if self._get_traffic(port) == kind}
        self._create_proxies(routes - self.proxies.keys())
        changes = []
        for peer, port in routes - self._routes:
            proxy_port = self.proxies[peer, port].port
            changes.append(f"add element ip windthrow to_listener {{ {proxy_port} : {port} }}")
            changes.append(f"add element ip windthrow to_proxy {{ {peer} . {port} : {proxy_port} }}")
            changes.append(f"add element ip windthrow proxied {{ {peer} . {port} }}")
        for peer, port in self._routes - routes:
            changes += [f"delete element ip windthrow {name} {{ {peer} . {port} }}" for name in ("to_proxy", "proxied")]
        if changes:
            nft.run_script("\n".join(changes))
        self._routes = routes

    def _create_proxies(self, routes: set[tuple[str, int]]) -> None:
        free_ports = (port for port in self._proxy_ports if port not in self._listening_ports)
        proxies = {(peer, port): Proxy(next(free_ports), peer, self._get_traffic(port)) for peer, port in routes}
        configs = []
        for proxy in proxies.values():
            listen, upstream = (f"{host}:{proxy.port}" for host in (self._address, self._aliases[proxy.peer]))
            configs.append({"name": f"p{proxy.port}", "listen": listen, "upstream": upstream})
        if configs:
            self.server.post("/populate", configs)
        self.proxies.update(proxies)
        for proxy in proxies.values():
            self._on_new_proxy(proxy)


def _list_ports(address: str) -> set[int]:
    """Return the ports that accept connections to `address`. Polling /proc/net/tcp would cost a tenth of a core."""
    packed_ip = socket.inet_aton(address)
    addresses = {
        socket.AF_INET: (bytes(16), packed_ip + bytes(12)),
        socket.AF_INET6: (bytes(16), bytes(10) + b"\xff\xff" + packed_ip, bytes(10) + b"\xff\xff" + bytes(4)),
    }
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as diag:
        return {port for family in addresses for ip, port in _query_sockets(diag, family) if ip in addresses[family]}


def _query_sockets(diag: socket.socket, family: int) -> Iterator[tuple[bytes, int]]:
    request = struct.pack("=BBBxI48x", family, socket.IPPROTO_TCP, 0, _LISTEN)
    diag.send(struct.pack("=IHHII", 16 + len(request), _SOCK_DIAG_BY_FAMILY, _REQUEST_AND_DUMP, 0, 0) + request)
    while True:
        data = diag.recv(1 << 16)
        while data:
            length, kind = struct.unpack_from("=IH", data)
            if kind == _DONE:
                return
            if kind == _ERROR:
                raise OSError(-struct.unpack_from("=i", data, 16)[0], "sock_diag refused to list sockets")
            yield data[24:40], struct.unpack_from("!H", data, 20)[0]
            data = data[(length + 3) & ~3 :]
