"""The `mesa` engine: one Python object for each agent, so that users can write their own."""

from simulator.engine.mesa.engine import MesaEngine

__all__ = ["MesaEngine"]
