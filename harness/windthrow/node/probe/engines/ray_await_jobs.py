"""Runs a command, and then waits for any job that it has left running on Ray, as `ray job submit --no-wait` does.

Arguments: the dashboard's address, and the command. It exits with the command's status, or with 1 if such a job fails.
"""

from __future__ import annotations

import json
import select
import subprocess
import sys
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen


def main(dashboard_url: str, command: list[str]) -> int:
    def fetch_json(path: str = "") -> Any:
        with urlopen(f"{dashboard_url}/api/jobs/{path}") as response:
            return json.load(response)

    def is_running(job: Any) -> bool:
        return bool(job["submission_id"]) and job["status"] in ("PENDING", "RUNNING")

    if status := subprocess.call(command):
        return status if status > 0 else 128 - status
    for job in filter(is_running, fetch_json()):
        job_id = quote(job["submission_id"], safe="")
        while is_running(job := fetch_json(job_id)):
            select.select([], [], [], 0.5)  # the probe would attribute `time.sleep` to the job
        print(fetch_json(f"{job_id}/logs")["logs"], end="")
        status = status or int(job["status"] == "FAILED")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
