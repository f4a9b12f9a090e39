"""The release numbers."""

import functools

VERSION = "0.5.0"

# Raised whenever a seeded result changes, so that two releases never fill one run folder.
RESULTS_VERSION = 3


@functools.cache
def versions() -> dict[str, str]:
    """The versions of all that a result depends on."""
    import importlib.metadata
    import platform

    libraries = ("numpy", "numba", "scipy", "pandas", "pyarrow", "mesa")
    found = {name: importlib.metadata.version(name) for name in libraries}
    return {"ewasim": VERSION, "python": platform.python_version(), **found}
