"""Engines: the cluster frameworks that jobs run on."""

from windthrow.engines.base import Engine
from windthrow.engines.dask import Dask
from windthrow.engines.ray import Ray
from windthrow.engines.spark import Spark

ENGINES: dict[str, Engine] = {engine.name: engine for engine in (Ray(), Dask(), Spark())}
"""Discovery selects the first that a job uses. Ray comes first, because it can run the others' code."""
DEFAULT_ENGINE = Ray.name
TRAINERS = {name: trainer for engine in ENGINES.values() for name, trainer in engine.trainers.items()}
ENGINE_PACKAGES = {name: extras for engine in ENGINES.values() for name, extras in engine.extras_by_package.items()}
MAIN_PACKAGES = tuple(next(iter(engine.extras_by_package)) for engine in ENGINES.values())
