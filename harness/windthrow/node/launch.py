"""Starts a foreground daemon, and exits 0 once its log contains the readiness text."""

from __future__ import annotations

import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    log_path, ready_text, command = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
    log_path.parent.mkdir(parents=True, exist_ok=True)
    with log_path.open("ab") as output:
        start_offset = output.tell()  # skip the readiness text of a previous daemon
        daemon = subprocess.Popen(command, stdout=output, stderr=output)
    while ready_text not in (log_text := log_path.read_bytes()[start_offset:].decode(errors="replace")):
        if daemon.poll() is not None:
            sys.exit(log_text)
        time.sleep(0.05)
