"""The kinetic limit: infinitely many agents, each of whom still learns from its own random choices.

Its state is a law of attractions, which `grid.py` holds for two strategies and `particles.py` for
any number. `solving.py` picks between them, and measures the numerical error.
"""
