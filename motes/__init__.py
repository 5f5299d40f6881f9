"""Particle simulation over MPI."""

import os

__version__ = "0.1.0"
__all__ = ["InputError", "Simulation", "open_run", "resume", "run"]

# Python started in a checkout finds this folder before an installed motes, and the layers then lie beside it.
# Not by pathlib, which is slow to import.
_ABOVE = os.path.dirname(__path__[0])  # noqa: PTH120
if not os.path.isdir(f"{__path__[0]}/solver") and os.path.isdir(f"{_ABOVE}/solver"):  # noqa: PTH112
    __path__.append(_ABOVE)

# Names are imported on first use, so that the command can catch signals before anything heavy loads.
# Type checkers read __init__.pyi.
_HOMES = {
    "InputError": "motes.deck.errors",
    "Simulation": "motes.simulation",
    "open_run": "motes.postprocess.run",
    "resume": "motes.api",
    "run": "motes.api",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'motes' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
