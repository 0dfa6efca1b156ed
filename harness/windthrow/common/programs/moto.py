"""moto, the S3 server. It is installed from the package index, so it has the same prerequisites as a stack."""

from collections.abc import Callable, Sequence
from pathlib import Path

from windthrow.common import cache
from windthrow.common.programs import uv

# Locked from `moto[s3]`, `flask` and `flask-cors`, with `uv pip compile --universal --python-version 3.8`.
_PINS = Path(__file__).with_name("moto.txt")


def install_moto(platform_args: Sequence[str], log: Callable[[str], None]) -> Path:
    """Return a directory with moto and its dependencies. `platform_args` select a node's platform for uv."""

    def build_entry(directory: Path) -> None:
        log("fetching the S3 server")
        options = ("--no-deps", "--no-python-downloads", "--only-binary", ":all:", *platform_args)
        uv.install_packages(directory, "--target", directory, "--requirements", _PINS, *options)

    return cache.ensure_entry("programs", f"moto-{cache.make_key(_PINS.read_text(), platform_args)}", build_entry)
