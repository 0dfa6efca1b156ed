"""Passes pip's package sources to uv, which does not read pip's configuration."""

import configparser
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import tomli_w

from windthrow.common import build_guard
from windthrow.common.errors import InputError


@contextmanager
def expose_pip_indexes() -> Iterator[dict[str, str]]:
    """Yield variables that add pip's package sources, which may be private, to uv's system configuration.

    Every setting of uv's own overrides them.
    """
    if not (settings := _read_pip_indexes()):
        yield {}
        return
    system_directories = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    system_files = (Path(directory, "uv/uv.toml") for directory in (*system_directories.split(":"), "/etc"))
    if system_file := next(filter(Path.exists, system_files), None):  # uv reads only the first
        settings |= tomllib.loads(system_file.read_text("utf-8"))
    with build_guard.create_scratch_directory() as scratch:
        (scratch / "uv").mkdir()
        (scratch / "uv/uv.toml").write_text(tomli_w.dumps(settings), "utf-8")
        yield {"XDG_CONFIG_DIRS": f"{scratch}:{system_directories}"}


def _read_pip_indexes() -> dict[str, str | list[str]]:
    paths = [Path("/etc/pip.conf"), platformdirs.site_config_path("pip") / "pip.conf"]
    paths += [Path.home() / ".pip/pip.conf", Path.home() / ".config/pip/pip.conf"]
    paths += [platformdirs.user_config_path("pip") / "pip.conf"]
    paths += [Path(os.environ[name], "pip.conf") for name in ("CONDA_PREFIX", "VIRTUAL_ENV") if os.environ.get(name)]
    if explicit_path := os.environ.get("PIP_CONFIG_FILE"):
        paths = [] if explicit_path == os.devnull else [*paths, Path(explicit_path)]
    parser = configparser.RawConfigParser()
    try:
        parser.read(paths, "utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        raise InputError(f"cannot read pip's configuration: {str(error).splitlines()[0]}") from None
    sections = [parser[name] for name in ("global", "install") if parser.has_section(name)]
    values = {key.replace("_", "-"): value for section in sections for key, value in section.items()}
    index_url, extra_urls, links = (
        os.environ.get(f"PIP_{key.upper().replace('-', '_')}") or values.get(key, "")
        for key in ("index-url", "extra-index-url", "find-links")
    )
    # Unlike pip, uv resolves a relative path from its settings file, and fails if the path is missing.
    paths = [Path(link).expanduser().absolute() for link in links.split() if "://" not in link]
    locations = [link for link in links.split() if "://" in link]
    locations += [str(path) for path in paths if path.is_file() or any(path.glob("*"))]
    settings: dict[str, str | list[str]]
    settings = {"index-url": index_url, "extra-index-url": extra_urls.split(), "find-links": locations}
    return {key: value for key, value in settings.items() if value}
