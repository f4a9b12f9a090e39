"""Keeping compiled kernels between processes. Whatever goes wrong here only costs a compilation."""

import contextlib
import functools
import hashlib
import importlib.util
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, serialize

from simulator.files import drafting, remove_abandoned_drafts

_ROOT = Path(__file__).parents[2]
# Parsing the modules in full would add a third of a second to every start.
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import\b((?:\([^)]*\)|\\\n|.)*)", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(caching.FunctionCache):
    """Numba's cache for one function. Raises RuntimeError if no folder can be written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        config: Any = numba.config
        users_folder, sources = config.CACHE_DIR, stamp(function.__module__)
        config.CACHE_DIR = str(Path(users_folder or platformdirs.user_cache_dir("ewasim"), sources))
        try:
            super().__init__(function)
        finally:
            config.CACHE_DIR = users_folder
        made_from = sources, self._impl.locator.get_source_stamp(), numba.__version__, sys.version
        self._cache_file: Any = _Entries(Path(self.cache_path, self._impl.filename_base), made_from)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # such as a full disk
            super().save_overload(sig, data)


class _Entries:
    """A file with a checksum for each signature.

    Numba's own files have none, so it would run damaged machine code. They also share an index,
    through which two processes that compile at once can get each other's code.
    """

    def __init__(self, stem: Path, made_from: object) -> None:
        self._stem, self._made_from = stem, made_from

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError, ImportError, AttributeError):  # a class may have moved
            content = self._path(key).read_bytes()
            checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if hashlib.sha256(pickled).digest() == checksum:
                stored_key, data = pickle.loads(pickled)
                return data if stored_key == key else None
        return None

    def save(self, key: Any, data: Any) -> None:
        pickled = serialize.dumps((key, data))
        remove_abandoned_drafts(self._stem.parent)
        with drafting(self._path(key)) as file:
            file.write(hashlib.sha256(pickled).digest() + pickled)

    def flush(self) -> None:
        for file in self._stem.parent.glob(f"{self._stem.name}.*.nbc"):
            file.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        name = hashlib.sha256(repr((self._made_from, key)).encode()).hexdigest()[:16]
        return self._stem.with_name(f"{self._stem.name}.{name}.nbc")


@functools.cache
def stamp(module: str) -> str:
    """A hash of a module and all it imports, since Numba misses edits in a callee's file."""
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:16]


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A module's hash, and every name that it imports which could be a module of this package."""
    place = _ROOT.joinpath(*module.split("."))
    is_package = place.is_dir()
    file = place / "__init__.py" if is_package else place.with_suffix(".py")
    if not file.is_file():
        return b"", []
    source, imported = file.read_text(encoding="utf-8"), []
    package = module if is_package else module.rpartition(".")[0]
    for origin, listed in _IMPORT.findall(re.sub("#.*", "", source)):
        names = re.findall(r"\w[\w.]*", listed)
        if origin := origin and importlib.util.resolve_name(origin, package):
            names = [origin, *(f"{origin}.{name}" for name in names)]
        imported += [name for name in names if name.partition(".")[0] == "simulator"]
    return hashlib.sha256(source.encode()).digest(), imported
