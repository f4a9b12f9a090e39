"""Options that pair names with values, as a message writes them and the command line reads them."""

import contextlib
import json
import shlex
from collections.abc import Mapping

from simulator.errors import InputError
from simulator.readers.option_text import option

_ONE_PAIR = ("columns", "prior")  # their values are lists with commas
_FREE_NAMES = ("fix", "prior")  # a name may hold a strategy's, and no value holds =


def read_pairs(text: str, flag: str) -> list[tuple[str, str]]:
    """The text of `--flag`: a=1, or a=1,b=2, or a JSON object, which can hold any characters."""
    if text.lstrip().startswith("{"):
        # Numbers stay as they are written, and a list of pairs keeps a name that is given twice.
        with contextlib.suppress(ValueError, RecursionError):
            pairs = json.loads(text, object_pairs_hook=tuple, parse_int=str, parse_float=str)
            if not all(isinstance(value, str) for _, value in pairs):
                fix = "give each name one text or number, and repeat the flag for more"
                raise InputError(f"'{text}' has another kind of value", fix, file=f"--{flag}")
            return list(pairs)
    pairs = [_pair(part, flag) for part in text.split(",")]
    if flag in _ONE_PAIR or not all(map(all, pairs)):
        pairs = [_pair(text, flag)]
    is_list = flag == "fix" and "," in pairs[0][0] and "=" in pairs[0][0]  # with a part missing
    if is_list or not all(pairs[0]):
        raise InputError(f"'{text}' is not NAME=VALUE", "put = between them", file=f"--{flag}")
    return pairs


def pairs_option(flag: str, pairs: Mapping[str, str]) -> str:
    """As `option`, but in JSON where NAME=VALUE would be read back as something else."""
    with contextlib.suppress(InputError):
        if all(read_pairs("=".join(pair), flag) == [pair] for pair in pairs.items()):
            return option(flag, dict(pairs))
    text = json.dumps(dict(pairs), ensure_ascii=False)
    return f"{flag}={dict(pairs)!r} (--{flag} {shlex.quote(text)})"


def _pair(text: str, flag: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=") if flag in _FREE_NAMES else text.partition("=")
    return name.strip(), value.strip()
