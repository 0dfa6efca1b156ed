"""Fault injection for distributed XGBoost and LightGBM training. docs/records.md documents this API."""

from windthrow.common.errors import HarnessError, InputError, WindthrowError

# Every pytest run and every command imports this file, so the API is imported on first use. `lazy import` cannot do
# that here: tests and benchmarks import `windthrow.node` under a stack's Python, where it is a syntax error.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from windthrow.api import load, run
    from windthrow.checker import Result

__version__ = "0.1.0"
__all__ = ["BadInput", "HarnessError", "InputError", "Result", "WindthrowError", "load", "run"]

BadInput = InputError  # the documented name in 0.1.0

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'windthrow' has no attribute {name!r}")
        from windthrow import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
