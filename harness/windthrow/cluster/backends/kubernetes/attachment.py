"""A pod's standard streams, over the API server's WebSocket."""

import select
import socket
import threading
from contextlib import suppress
from typing import Any

from kubernetes.stream import stream, ws_client
from websocket import ABNF, WebSocketException

_FRAME_BYTES = 4096
_STDERR_TAIL_BYTES = 2000
_SEND_TIMEOUT = 300
_PING_SECONDS = 20
"""A load balancer in front of the API server closes idle connections."""


class Attachment:
    """Uses the client's WebSocket directly: the client's reader buffers all output forever, and is not thread-safe.

    A TLS connection must not be read and written concurrently. Each direction therefore waits until the socket is ready
    before it takes the lock, so that neither blocks the other.
    """

    def __init__(self, core: Any, namespace: str, pod: str) -> None:
        attach = core.connect_get_namespaced_pod_attach
        self._ws = stream(attach, pod, namespace, stdin=True, stdout=True, stderr=True, _preload_content=False).sock
        self._socket = self._ws.sock
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._lock = threading.Lock()
        self.stderr = b""

    def send(self, data: bytes) -> None:
        try:
            for offset in range(0, len(data), _FRAME_BYTES):
                if not self._wait_ready(select.POLLOUT, _SEND_TIMEOUT * 1000):
                    raise TimeoutError("the pod does not read its input")
                with self._lock:
                    self._ws.send_binary(bytes([ws_client.STDIN_CHANNEL]) + data[offset : offset + _FRAME_BYTES])
        except (WebSocketException, ValueError) as error:
            raise BrokenPipeError("the pod has exited") from error

    def receive(self) -> bytes:
        with suppress(OSError, WebSocketException, ValueError):  # ValueError: the socket is closed
            while True:
                with self._lock:
                    pending_bytes = self._socket.pending()
                while not (pending_bytes or self._wait_ready(select.POLLIN, _PING_SECONDS * 1000)):
                    with self._lock:
                        self._ws.ping()
                with self._lock:
                    opcode, frame = self._ws.recv_data_frame(control_frame=True)
                if opcode == ABNF.OPCODE_CLOSE:
                    break
                if opcode == ABNF.OPCODE_BINARY and len(frame.data) > 1:
                    if frame.data[0] == ws_client.STDOUT_CHANNEL:
                        return bytes(frame.data[1:])
                    if frame.data[0] == ws_client.STDERR_CHANNEL:
                        self.stderr = (self.stderr + frame.data[1:])[-_STDERR_TAIL_BYTES:]
        self.close()
        return b""

    def close(self) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # beneath TLS, which another thread may be using
        with self._lock:
            self._ws.shutdown()

    def _wait_ready(self, event: int, timeout_ms: int) -> bool:
        poll = select.poll()
        poll.register(self._socket, event)
        return bool(poll.poll(timeout_ms))
