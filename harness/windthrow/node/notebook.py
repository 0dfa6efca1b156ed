"""Runs all cells of a notebook in its directory, as Jupyter would. Arguments: the notebook and the output path.

Cell output is streamed to stdout, and an error is printed as a plain Python traceback.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

_KERNEL_SETUP = """
import traceback
shell = get_ipython()
shell.compile.get_code_name = lambda raw, transformed, number: f"{notebook}[{number}]"
shell.InteractiveTB.structured_traceback = lambda kind, error, trace, *args, **kwargs: (
    "".join(traceback.format_exception(kind, error, trace.tb_next or trace)).splitlines()
)
"""


class _Client(NotebookClient):  # type: ignore[misc]
    def output(self, outputs: Any, message: Any, *args: Any) -> Any:
        content = message["content"]
        if message["msg_type"] == "stream":
            print(content["text"], end="")
        elif message["msg_type"] == "execute_result":
            print(content["data"].get("text/plain", ""))
        elif message["msg_type"] == "error":
            print(*content["traceback"], sep="\n")
        return super().output(outputs, message, *args)


if __name__ == "__main__":
    path, output_path = Path(sys.argv[1]).absolute(), Path(sys.argv[2])
    notebook = nbformat.reads(path.read_text("utf-8-sig"), as_version=4)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs, cell.execution_count = [], None
    setup_code = f"exec({_KERNEL_SETUP!r}, {{'notebook': {str(path)!r}, 'get_ipython': get_ipython}})"
    client = _Client(
        notebook,
        kernel_name="python3",
        timeout=None,
        startup_timeout=600,
        resources={"metadata": {"path": str(path.parent)}},
        # Otherwise the output of native code would be printed twice.
        extra_arguments=[f"--IPKernelApp.code_to_run={setup_code}", "--IPKernelApp.capture_fd_output=False"],
        on_cell_start=lambda **_: nbformat.write(notebook, output_path),
    )
    try:
        client.execute()
    except CellExecutionError:
        sys.exit(1)
    finally:
        nbformat.write(notebook, output_path)
