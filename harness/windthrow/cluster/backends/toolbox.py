"""Builds what a node needs beside its stack: the agent, the probe, their libraries, Toxiproxy and py-spy.

None of it is installed into the stack, so it cannot change the versions under test.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from windthrow import node
from windthrow.common import build_guard, cache, source_files
from windthrow.common.programs import toxiproxy, uv
from windthrow.stacks import Lock
from windthrow.stacks.lock import get_platform_options

_NODE_PACKAGE = Path(node.__file__).parent
_PROBE_INIT = "from .node.probe import install_hooks as install\n"
_LAUNCHER = """\
import os, sys
sys.path[0] = os.path.join(os.path.dirname(sys.path[0]), "lib")
from windthrow.node.agent.main import main
main()
"""


def build_toolbox(lock: Lock, log: Callable[[str], None], python: Path | None = None) -> Path:
    """Build the directory for `layout.TOOLBOX`, cached by content. `python`, if set, compiles it to bytecode."""
    server = toxiproxy.obtain_server(lock.architecture, log)
    sources = [(str(path.relative_to(_NODE_PACKAGE)), path) for path in source_files.list_files(_NODE_PACKAGE)]
    sources.append(("toxiproxy-server", server))

    def build(root: Path) -> None:
        library = root / "lib"
        options = ("--no-deps", "--no-python-downloads", "--requirements", _NODE_PACKAGE / "requirements.txt")
        platform_options = get_platform_options(lock.python, lock.architecture)
        uv.install_packages(library, "--target", library, *options, *platform_options)
        (library / "bin").rename(root / "bin")
        shutil.copy(server, root / "bin/toxiproxy-server")
        # The probe's copy has a different package name, because a stack may contain windthrow itself.
        for package, init_source in ((library / "windthrow", ""), (root / "probe/windthrow_probe", _PROBE_INIT)):
            shutil.copytree(_NODE_PACKAGE, package / "node", ignore=shutil.ignore_patterns("__pycache__"))
            (package / "__init__.py").write_text(init_source)
        (root / "agent").mkdir()
        (root / "agent/__main__.py").write_text(_LAUNCHER)
        if python:
            build_guard.run_process([python, "-I", "-m", "compileall", "-qq", "-x", "future/(backports|moves)", root])

    key = cache.make_key(lock.python, lock.architecture, bool(python), cache.hash_contents(sources), _LAUNCHER)
    return cache.ensure_entry("toolboxes", key, build)
