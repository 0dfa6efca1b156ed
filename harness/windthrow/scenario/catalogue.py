"""Finds scenarios by path, or by name in ./scenarios and among the shipped ones."""

from pathlib import Path

from windthrow.common import resources
from windthrow.common.errors import InputError
from windthrow.common.values import format_unknown

SUFFIXES = (".yaml", ".yml")


def list_scenarios() -> dict[str, Path]:
    """Return each scenario's path by name. One in ./scenarios shadows a shipped one of the same name."""
    roots = [root for root in (resources.get_path("scenarios"), Path("scenarios")) if root.is_dir()]
    paths = {path.stem: path for root in roots for path in root.iterdir() if path.suffix.lower() in SUFFIXES}
    return dict(sorted(paths.items()))


def find_scenario(name: str) -> Path:
    path = Path(name)
    if path.is_file():
        return path
    if path.suffix.lower() in SUFFIXES or len(path.parts) > 1:
        siblings = [str(sibling) for sibling in path.parent.glob("*") if sibling.suffix.lower() in SUFFIXES]
        raise InputError(format_unknown("file", name, siblings) if siblings else f"{name}: there is no such file")
    scenarios = list_scenarios()
    if name not in scenarios:
        raise InputError(format_unknown("scenario", name, scenarios))
    return scenarios[name]
