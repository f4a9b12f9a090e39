"""An option as a message spells it, so that it can be pasted into Python or a shell."""

import shlex
from typing import Any


class Placeholder(str):
    """Stands for a number that only the user knows."""

    def __repr__(self) -> str:
        return str(self)


def option(name: str, value: Any) -> str:
    """Like `gaps='skip' (--gaps skip)`. The flag recurs for each entry of a dict or a list."""
    if isinstance(value, dict):
        words = [f"{key}={each}" for key, each in value.items()]
    else:
        words = list(map(str, value if isinstance(value, list) else [value]))
    flags = " ".join(f"--{name.replace('_', '-')} {shlex.quote(word)}" for word in words)
    return f"{name}={value!r} ({flags})"
