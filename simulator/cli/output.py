"""Results go to standard output; progress and errors go to standard error."""

import json
import math
import sys
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from simulator.printing import printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def tell(message: str) -> None:
    """Print something that is not a result."""
    print(printable(message, sys.stderr), file=sys.stderr, flush=True)


def print_json(result: Any) -> None:
    """Print strict JSON, with null for a missing or infinite number."""
    print(json.dumps(_plain(result), indent=2))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
