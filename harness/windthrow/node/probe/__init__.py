"""The probe: instruments XGBoost and LightGBM from inside each Python process on a node.

Only `adopt`, `buckets`, `gpus`, `one_worker` and `sampling` change a job's behaviour. `fork_client`,
`large_imports` and `engines.ray_waits` change its duration.

It uses the standard library, and the NumPy that both libraries load. Until a library or an engine is imported, it
consists only of this import hook and of wrappers around sleeps and signal calls.
"""

from __future__ import annotations

import os
import sys

from .. import layout
from . import engines, large_imports, libraries, sleeps, stops

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Callable, Iterator

_GPU_MODULES = ("cupy", "cudf", "dask_cudf", "dask_cuda")


def _list_hooks(module: str) -> Iterator[Callable[[Any], None] | None]:
    yield sleeps.HOOKS.get(module)
    yield stops.HOOKS.get(module)
    package = module.partition(".")[0]
    if layout.MAP_BUCKETS_ENV in os.environ and package in ("fsspec", "gcsfs", "adlfs", "pyarrow"):
        from . import buckets

        yield buckets.HOOKS.get(module)
    if package not in engines.PACKAGES and package not in libraries.NAMES:
        return
    from . import adopt, gpus

    for name, engine in engines.load_hooks().items():
        yield stops.create_hook(engine.stop_calls[module]) if module in engine.stop_calls else None
        yield from (hook for target, hook in engine.observers if target == module)
        yield engine.adoption.get(module) if name == adopt.ENGINE else None
    yield libraries.get_library(package).hooks.get(module) if package in libraries.NAMES else None
    yield gpus.HOOKS.get(module)
    if layout.SAMPLE_ENV in os.environ:
        from . import sampling

        yield sampling.HOOKS.get(module)
    if layout.ONE_WORKER_ENV in os.environ:
        from . import one_worker

        yield one_worker.HOOKS.get(module)


class _Finder:
    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in _GPU_MODULES:
            from .gpus import find_substitute

            return find_substitute(name)
        hooks = list(filter(None, _list_hooks(name)))
        if not (hooks or large_imports.should_pause(name)):
            return None
        import copy

        finders = (other for other in sys.meta_path if not isinstance(other, _Finder) and hasattr(other, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec and spec.loader:
            # One loader serves all the modules of a zip file, as Spark's are.
            spec.loader = copy.copy(spec.loader)
            execute = spec.loader.exec_module

            def execute_and_instrument(module: ModuleType) -> None:
                large_imports.execute_module(execute, module)
                try:
                    for hook in hooks:
                        hook(module)
                except Exception as error:
                    # Raising it would fail the job's import, and be attributed to the job.
                    from ..protocol.reports import Error
                    from .connection import send_report

                    reason = f"{type(error).__name__}: {error}"
                    send_report(Error(f"the probe cannot instrument this release of {name}: {reason}"))

            spec.loader.exec_module = execute_and_instrument  # type: ignore[method-assign]
        return spec


def remove_import_hook() -> None:
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]


def install_hooks() -> None:
    if sys.argv[0].endswith(tuple(os.environ.get(layout.FORKED_SCRIPTS_ENV, "").split())):
        from .fork_client import run_in_server

        run_in_server()
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        sleeps.instrument_sleeps()
        stops.instrument_signals()
