"""Every trigger, library and check is registered, since an unregistered one would never run."""

import pkgutil
from importlib import import_module
from pathlib import Path

import pytest

from windthrow.checker import checks
from windthrow.faults import triggers
from windthrow.node.probe import libraries


@pytest.mark.parametrize(
    ("package", "module_names"),
    [
        (triggers, ("at", *(trigger.__module__.rpartition(".")[2] for trigger in triggers.TRIGGERS))),
        (libraries, libraries.NAMES),
    ],
)
def test_every_trigger_and_library_is_registered(package, module_names):
    assert {file.stem for file in Path(package.__file__).parent.glob("*.py")} == {"__init__", "base", *module_names}


def test_every_check_is_registered():
    modules = [import_module(f"{checks.__name__}.{module.name}") for module in pkgutil.iter_modules(checks.__path__)]
    check_functions = {value for module in modules for name, value in vars(module).items() if name.startswith("check_")}
    assert check_functions == {*checks._GENERAL_CHECKS, *checks._SUCCESS_CHECKS}
