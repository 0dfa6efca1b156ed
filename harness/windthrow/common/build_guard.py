"""Cleans up after a build even if the harness gets SIGKILL. Run as a script, this file is the process that does so."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess
from typing import IO

lazy import psutil

_pipes: ContextVar[tuple[IO[bytes], ...]] = ContextVar("pipes", default=())


@contextmanager
def guard_directory(directory: Path) -> Iterator[Path]:
    """Remove `directory` when the block ends or this process dies, after killing what `run_process` left running."""
    # In a session of its own, it survives a signal to the harness's process group.
    argv = [sys.executable, "-P", __file__, str(directory)]
    with subprocess.Popen(argv, bufsize=0, stdin=PIPE, start_new_session=True) as guard:
        assert guard.stdin
        try:
            with _pipes.set((*_pipes.get(), guard.stdin)):
                yield directory
        finally:
            guard.kill()
            shutil.rmtree(directory, ignore_errors=True)


def create_scratch_directory() -> AbstractContextManager[Path]:
    return guard_directory(Path(tempfile.mkdtemp(prefix="windthrow-")))


def run_process(
    argv: Sequence[object], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> CompletedProcess[str]:
    """Run `argv` and capture its output. Inside `guard_directory`, it and its descendants die with this process."""
    with subprocess.Popen(
        [*map(str, argv)], cwd=cwd, env=env, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, encoding="utf-8", errors="replace"
    ) as process:
        try:
            _report_pid(process.pid)
            stdout, stderr = process.communicate()
        except BaseException:
            _kill_tree(process.pid)
            raise
        finally:
            _report_pid(0)
    return CompletedProcess(process.args, process.returncode, stdout, stderr)


def _report_pid(pid: int) -> None:
    """Send the running `pid`, or 0 for none, to the enclosing guard processes."""
    for pipe in _pipes.get():
        pipe.write(b"%d\n" % pid)


def _kill_tree(pid: int) -> None:
    # Each process is stopped before its children are listed, so that it cannot start another.
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.suspend()
        for child in process.children():
            _kill_tree(child.pid)
        process.kill()


if __name__ == "__main__":
    if running_pid := int(["0", *sys.stdin][-1]):  # the pipe closes when the harness dies
        _kill_tree(running_pid)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
