"""Collects a node's output, redacts secrets, matches trigger texts, and forwards a bounded part.

A log's head is forwarded immediately. After that, only its tail is retained, with the last lines that match each of the
checks' patterns. So excessive output neither loads the stream nor hides a relevant line.
"""

from __future__ import annotations

import codecs
import glob
import os
import re
import select
import threading
import time
from collections import deque
from typing import IO

from ..protocol.events import Output, TextSeen
from ..secrecy import KnownSecrets, redact_spans
from . import channel

HEAD_SIZE = 2_000_000
TAIL_SIZE = 1_000_000
_CHUNK_BYTES = 1 << 18
_MAX_LINE_LENGTH = 1 << 16
_MAX_MATCHES = 20

_secrets = KnownSecrets([])
_patterns: list[re.Pattern[str]] = []
_triggers: dict[str, float] = {}
_globs: dict[str, list[str]] = {}
_logs: dict[str, _Log] = {}
_pipes: list[_Reader] = []
_files: dict[str, _Reader] = {}
_lock = threading.RLock()


def configure_logs(secrets: list[str], files: dict[str, list[str]]) -> None:
    global _secrets
    _secrets = KnownSecrets(secrets)
    _globs.update(files)
    channel.start_thread(_follow_files)


def reset_logs(patterns: list[str], triggers: list[str]) -> None:
    """Set the next job's `patterns` and `triggers`, and reset each log's size limit."""
    with _lock:
        for log in _logs.values():
            log.flush()
        _patterns[:] = [re.compile(pattern, re.MULTILINE) for pattern in patterns]
        _triggers.clear()
        _triggers.update(dict.fromkeys(triggers, 0.0))
        for log in _logs.values():
            log.reset()


def scrub_text(text: str) -> str:
    return redact_spans(text, _secrets.find_spans(text))


def scrub_title(title: str) -> str:
    """Redact a trailing prefix of a secret, which remains if a process's title was truncated."""
    return redact_spans(title, _secrets.find_prefix_spans(f"{title}…"))


class _Log:
    def __init__(self, name: str) -> None:
        self.name = name
        self.reset()

    def reset(self) -> None:
        self.sent_size = 0
        self.tail: deque[tuple[float, str]] = deque()
        self.tail_size = 0
        self.omitted_size = 0
        self.matches: list[deque[tuple[float, str]]] = [deque(maxlen=_MAX_MATCHES) for _ in _patterns]

    def write(self, text: str) -> None:
        now = time.monotonic()
        for trigger, last_time in _triggers.items():
            if now - last_time > 0.05 and trigger in text:
                _triggers[trigger] = now
                channel.emit_event(TextSeen(trigger))
        if self.sent_size < HEAD_SIZE:
            self.sent_size += len(text)
            self._send(now, text)
            return
        self.tail.append((now, text))
        self.tail_size += len(text)
        while self.tail_size > TAIL_SIZE:
            self._omit_text(*self.tail.popleft())

    def _omit_text(self, timestamp: float, text: str) -> None:
        self.tail_size -= len(text)
        self.omitted_size += len(text)
        for pattern, entries in zip(_patterns, self.matches):
            for match in deque(pattern.finditer(text), maxlen=_MAX_MATCHES):
                end = text.find("\n", max(match.end() - 1, match.start()))
                entries.append((timestamp, text[text.rfind("\n", 0, match.start()) + 1 : end + 1]))

    def flush(self) -> None:
        entries = sorted((match for matches in self.matches for match in matches), key=lambda match: match[0])
        if self.omitted_size:
            notice = f"[windthrow omitted {self.omitted_size:,} characters, except for {len(entries)} matching lines]\n"
            self._send((entries or self.tail)[0][0], notice)
        for timestamp, text in (*entries, *self.tail):
            self._send(timestamp, text)
        for queue in (self.tail, *self.matches):
            queue.clear()
        self.tail_size = self.omitted_size = 0

    def _send(self, timestamp: float, text: str) -> None:
        channel.send_message(Output(self.name, text).set_time(timestamp))


class _Reader:
    """Converts the bytes of one pipe or file to complete, redacted lines."""

    def __init__(self, source: str, file: IO[bytes]) -> None:
        self.log = _logs.setdefault(source, _Log(source))
        self.file = file
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.partial_line = ""

    def read(self) -> bytes | None:
        """Process one chunk and return it: None if a pipe has no data yet, and `b""` at end of file."""
        with _lock:
            data = self.file.read(_CHUNK_BYTES)
            text = scrub_text(self.partial_line + self.decoder.decode(data or b""))
            text = text.replace("\r\n", "\n").replace("\r", "\n")
            split_index = text.rfind("\n") + 1
            lines, self.partial_line = text[:split_index], text[split_index:]
            if len(self.partial_line) > _MAX_LINE_LENGTH:
                # Keep the end buffered, so that this line break does not split a secret or a trigger text.
                lines, self.partial_line = f"{lines}{self.partial_line[:-4096]}\n", self.partial_line[-4096:]
            if lines:
                self.log.write(lines)
            return data

    def drain(self, max_bytes: int) -> None:
        """Read up to about `max_bytes`, because a running process may never stop writing."""
        while max_bytes > 0 and (data := self.read()):
            max_bytes -= len(data)

    def finish(self) -> None:
        with _lock:
            if self.partial_line:
                self.log.write(self.partial_line + "\n")
                self.partial_line = ""


def follow_pipe(source: str, pipe: IO[bytes]) -> None:
    os.set_blocking(pipe.fileno(), False)
    with _lock:
        reader = _Reader(source, pipe)
        _pipes.append(reader)

    def read_pipe() -> None:
        while select.select([pipe], [], []) and reader.read() != b"":
            # Python's locks are not fair: without this, continuous output would starve `flush_logs`.
            time.sleep(0)
        reader.finish()

    channel.start_thread(read_pipe)


def _read_files() -> None:
    for source, patterns in _globs.items():
        for path in (path for pattern in patterns for path in glob.glob(pattern)):
            with _lock:
                if path not in _files:
                    _files[path] = _Reader(source, open(path, "rb", buffering=0))  # noqa: SIM115
            file = _files[path].file
            _files[path].drain(os.fstat(file.fileno()).st_size - file.tell())


def _follow_files() -> None:
    while True:
        _read_files()
        time.sleep(0.1 if _triggers else 0.25 * channel.poll_multiplier)


def flush_logs() -> None:
    _read_files()
    with _lock:
        for reader in _pipes:
            reader.drain(1 << 20)
        for reader in (*_pipes, *_files.values()):
            reader.finish()
        for log in _logs.values():
            log.flush()
