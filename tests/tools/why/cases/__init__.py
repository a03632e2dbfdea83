"""Slow and healthy services that score `useq why`. README.md is the guide."""

import importlib
import pkgutil

from why.cases.model import Case

THEMES = ["databases", "caches", "runtimes", "dependencies", "processes", "resources", "mixed",
          "machine", "healthy", "designed", "designed_healthy"]


def all_cases() -> list[Case]:
    """In a fixed order: by theme, and then those of any modules named held_out*."""
    present = sorted(module.name for module in pkgutil.iter_modules(__path__))
    names = [*THEMES, *(name for name in present if name.startswith("held_out"))]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [value for module in modules for value in vars(module).values()
            if isinstance(value, Case) and value.build.__module__ == module.__name__]
