"""Installs a lock: as a virtual environment on this machine, or as a directory of packages for an image."""

from collections.abc import Callable
from pathlib import Path

from windthrow.common import build_guard, cache
from windthrow.common.errors import InputError
from windthrow.common.programs import uv
from windthrow.node import layout
from windthrow.stacks.lock import PRIVATE_MARKER, Lock, get_build_options, get_platform_options

# A .pth file loads the probe regardless of PYTHONPATH, and leaves the name `sitecustomize` to the user.
_PROBE_HOOK = (
    f"import os, sys; os.path.isdir('{layout.TOOLBOX}/probe') and "
    f"(sys.path.append('{layout.TOOLBOX}/probe'), __import__('windthrow_probe').install())\n"
)


def build_environment(lock: Lock, log: Callable[[str], None]) -> Path:
    """Return a cached, relocatable virtual environment for `lock`."""

    def build_entry(directory: Path) -> None:
        python = uv.obtain_interpreter(lock.python, log)
        log(f"installing the stack ({len(lock.versions)} packages, Python {lock.python})")
        uv.run_uv("venv", "--relocatable", "--no-project", "--python", python, directory)
        link = (directory / "bin/python").readlink()
        _install_lock(lock, directory, "--python", directory)
        if not (directory / "bin/python").is_symlink() or (directory / "bin/python").readlink() != link:
            raise InputError("a package of this stack replaces its Python")
        # uv would compile with the stack's own Python, and so run its packages' .pth files outside any node.
        compile_argv = [str(python), "-I", "-m", "compileall", "-qq", "-j", "0", "-x", "/tests/", f"{directory}/lib"]
        build_guard.run_process(compile_argv)
        (next(directory.glob("lib/python*/site-packages")) / "windthrow_probe.pth").write_text(_PROBE_HOOK)

    return cache.ensure_entry("stacks", cache.make_key(lock.key, _PROBE_HOOK), build_entry)


def export_packages(lock: Lock, log: Callable[[str], None]) -> Path:
    """Return the site-packages of a Linux node, without bytecode. Console scripts are in its `bin`."""

    def build_entry(directory: Path) -> None:
        log(f"fetching the stack for Linux on {lock.architecture} ({len(lock.versions)} packages)")
        _install_lock(lock, directory, "--target", directory, *get_platform_options(lock.python, lock.architecture))
        (directory / "windthrow_probe.pth").write_text(_PROBE_HOOK)

    return cache.ensure_entry("exports", cache.make_key(lock.key, _PROBE_HOOK), build_entry)


def _install_lock(lock: Lock, directory: Path, *options: str | Path) -> None:
    options += ("--no-deps", "--no-python-downloads", *get_build_options(lock.wheels_only))
    with build_guard.create_scratch_directory() as scratch:
        inputs = lock.sources.write_inputs(scratch, lock.text.replace(PRIVATE_MARKER, "").splitlines())
        options += (*inputs.options, *(f"--requirements={file}" for file in inputs.files))
        uv.install_packages(directory, *options, cwd=lock.sources.folder, env=inputs.env)
