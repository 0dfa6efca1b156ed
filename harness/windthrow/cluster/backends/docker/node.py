"""A container whose first process is the agent."""

import socket
from contextlib import suppress

from docker.errors import NotFound
from docker.models.containers import Container
from docker.utils.socket import STDOUT, SocketError, frames_iter

from windthrow.cluster.backends.base import ExitReason
from windthrow.cluster.backends.docker.engine import wrap_errors

_STDERR_TAIL_BYTES = 2000
_EXIT_TIMEOUT = 30


class ContainerNode:
    def __init__(self, container: Container, address: str) -> None:
        """Attach to `container` and then start it, so that no output is missed."""
        self.address = address
        self._container = container
        self._attachment = container.attach_socket(params={"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
        # For a plain socket the SDK returns only a reader, and has no public way to write.
        self._socket: socket.socket = getattr(self._attachment, "_sock", self._attachment)
        self._frames = frames_iter(self._attachment, tty=False)
        self._stderr = b""
        self._is_closed = False
        container.start()

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> bytes:
        with suppress(OSError, SocketError, ValueError):  # ValueError: `close` was called first
            for stream, data in self._frames:
                if stream == STDOUT:
                    return bytes(data)
                self._stderr = (self._stderr + data)[-_STDERR_TAIL_BYTES:]
        return b""

    def kill(self) -> None:
        with wrap_errors("kill a node"), suppress(NotFound):
            self._container.remove(force=True, v=True)

    def get_exit_reason(self) -> ExitReason:
        if self._is_closed:
            return ExitReason("its run ended")
        with wrap_errors("report why a node exited"):
            try:
                status = self._container.wait(timeout=_EXIT_TIMEOUT)["StatusCode"]
                self._container.reload()
            except NotFound:
                return ExitReason("its container was removed")
        # OOMKilled alone means only that some process in the container was killed for memory at some time.
        if status == 137 and self._container.attrs["State"]["OOMKilled"]:
            return ExitReason("its container ran out of memory", is_oom=True)
        return ExitReason(f"its container exited with status {status}\n{self._stderr.decode(errors='replace')}".strip())

    def close(self) -> None:
        self._is_closed = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        # The SDK keeps the HTTP response here. Finalized after its socket is closed, it prints a ValueError.
        if (response := getattr(self._attachment, "_response", None)) is not None:
            response.close()
        self._attachment.close()
        self._socket.close()
