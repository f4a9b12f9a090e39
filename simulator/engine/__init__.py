"""The engines, which play the agents. Each is a subclass of `Engine` in a file or folder here."""

from simulator.discovery import subclasses_in
from simulator.engine.contract import Engine

ENGINES: dict[str, type[Engine]] = {each.name: each for each in subclasses_in(__name__, Engine)}
DEFAULT_ENGINE = ENGINES["arrays"]
