"""The tables of docs/performance.md, which the benchmarks write between that page's markers."""

import contextlib
import importlib.metadata
import platform
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import processor

from simulator.files import replacing

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
BLOCK = re.compile(
    r"^<!-- table: (?P<name>.+?) -->\n(?P<body>(?s:.*?))^<!-- end -->$", re.MULTILINE
)

_PEERS = "ewasim, ns", "× NumPy", "× Numba", "× JAX"
_BOTH_WAYS = "Python, s", "command, s", "command, MB"
_EQUILIBRIA = "network", "relative gap", "ewasim, ms", "× AequilibraE"
_BY_INSTRUCTION_SET = {
    "engine": ("N", "strategies", "agents", *_PEERS, "× Mesa", "two cores"),
    "laboratory": ("strategies", "agents", *_PEERS),
}
COLUMNS = {
    **_BY_INSTRUCTION_SET,
    **{f"{name}, AVX2": columns for name, columns in _BY_INSTRUCTION_SET.items()},
    "largest": ("peak memory, GB", "a step on one core, s", "× the memory-bandwidth floor"),
    "kinetic": ("scenario", "`limit_error`", "the limit, ms", "× simulating"),
    "diagrams": ("diagram", "ewasim, ns an iterate", "× NumPy", "× pynamicalsys"),
    "whole diagram": ("grid", "iterations", "ewasim, s"),
    "fits": ("panel", "starts", "timed", "ewasim, s", "× NumPy", "× JAX"),
    "large fits": ("a million choices", "ewasim, s"),
    "published networks": _EQUILIBRIA,
    "city": _EQUILIBRIA,
    "network learning": ("agents", "steps", "ewasim, s", "× NumPy"),
    "start-up": ("command", "s"),
    "runs": ("input", *_BOTH_WAYS),
    "uses": ("feature", *_BOTH_WAYS),
    "growth": ("ten times the", "× time", "× the command's memory"),
    "sweeps": ("cells", "agent-rounds a cell", "time beyond kernels", "two cores", "command, MB"),
}

Row = Callable[..., None]


@contextlib.contextmanager
def table(name: str, *peers: str) -> Iterator[Row]:
    """A function that prints a row. Once all are there, the table replaces the page's.

    `peers` are the packages, besides Numba and NumPy, whose versions go above it.
    """
    instructions = processor.instruction_set()
    if name in _BY_INSTRUCTION_SET and instructions == "AVX2":
        name += ", AVX2"
    columns, lines = COLUMNS[name], []
    _find(name, PAGE.read_text(encoding="utf-8"))  # before the time is spent

    def row(*cells: Any) -> None:
        if len(cells) != len(columns):
            raise ValueError(f"{cells} does not fit under {columns}")
        lines.append("| " + " | ".join(map(_cell, cells)) + " |")
        print(lines[-1], flush=True)

    versions = (f"{each} {importlib.metadata.version(each)}" for each in ("Numba", "NumPy", *peers))
    held = "held to" if processor.is_held() else "with"
    machine = f"{processor.name()}, {held} {instructions}"
    caption = f"{machine}. Python {platform.python_version()}, {', '.join(versions)}."
    print(f"\n{name}: {caption}\n")
    row(*columns)
    row(*["---"] * len(columns))
    yield row
    text = PAGE.read_text(encoding="utf-8")
    start, stop = _find(name, text).span("body")
    with replacing(PAGE) as file:
        file.write("\n".join([text[:start], caption, "", *lines, "", text[stop:]]).encode())


def _find(name: str, text: str) -> re.Match[str]:
    found = [block for block in BLOCK.finditer(text) if block["name"] == name]
    if len(found) != 1:
        raise ValueError(f"{PAGE} must have one place for the table '{name}'")
    return found[0]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
