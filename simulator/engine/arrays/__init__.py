"""The `arrays` engine: every agent's own state, in blocks that a compiled kernel advances."""

from simulator.engine.arrays.engine import ArrayEngine

__all__ = ["ArrayEngine"]
