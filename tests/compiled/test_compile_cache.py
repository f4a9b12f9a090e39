"""The compile cache can cost a compilation, but never an error or stale code."""

import resource

import numba
import pytest

from simulator.compiled import cache
from simulator.compiled.jit import kernel


def doubled(x):
    return 2 * x


def compilations():
    """How many of two signatures a new process would have to compile."""
    compiled = kernel(doubled)
    assert (compiled(21), compiled(0.25)) == (42, 0.5)
    return sum(compiled.stats.cache_misses.values())


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """A function that lists the files of a cache of this test's own."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return lambda: sorted(file for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:900] + bytes(200) + data[1100:],
    ],
    ids=["empty", "cut short", "a hole"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(harm, cached):
    assert compilations() == 2
    for file in cached():
        file.write_bytes(harm(file.read_bytes()))
    assert [compilations(), compilations()] == [2, 0]


def test_another_signatures_code_is_not_run(cached):
    compilations()
    first, second = cached()
    first.write_bytes(second.read_bytes())
    assert compilations() == 1


def test_a_full_disk_only_costs_the_cache(cached):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        compiled = compilations()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (compiled, cached()) == (2, [])


@pytest.fixture
def stamp(tmp_path, monkeypatch):
    """The stamp of `simulator.engine.tile`, once some files of a made-up package are written."""
    monkeypatch.setattr(cache, "_ROOT", tmp_path)

    def forget():
        cache.stamp.cache_clear()
        cache._read.cache_clear()

    def after_writing(sources):
        for name, source in sources.items():
            (file := tmp_path / "simulator" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(source)
        forget()
        return cache.stamp("simulator.engine.tile")

    yield after_writing
    forget()


@pytest.mark.parametrize(
    "line",
    [
        "from simulator.learning.rules import update",
        "from simulator.learning import rules",
        "from simulator.learning import draws, rules as r",
        "from simulator.learning import (\n    draws,  # (random)\n    rules,\n)",
        "from simulator.learning import draws, \\\n    rules",
        "import math, simulator.learning.rules as r",
        "from ..learning import rules",
        "from . import helper",
        "from simulator.package import update",
        "def late():\n    from simulator.learning import rules",
    ],
)
def test_the_stamp_follows_every_form_of_import_and_no_other_file(line, stamp):
    first = stamp(
        {
            "engine/tile.py": line,
            "engine/helper.py": "from simulator.learning import rules",
            "package/__init__.py": "from ..learning.rules import update",
            "learning/rules.py": "import simulator.engine.tile",
        }
    )
    assert stamp({"learning/unused.py": "x = 1"}) == first
    assert stamp({"learning/rules.py": "import simulator.engine.tile\nx = 1"}) != first
