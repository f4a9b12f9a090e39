"""The exceptions that users can act on."""

import difflib
from collections.abc import Iterable

from simulator.printing import printable


class EwasimError(Exception):
    """The base of every error that ewasim raises on purpose. The command line exits 2 on it.

    Examples
    --------
    >>> import simulator
    >>> try:
    ...     simulator.run("no-such-scenario")
    ... except simulator.EwasimError as error:
    ...     print(type(error).__name__)
    InputError
    """

    def __str__(self) -> str:
        return printable(super().__str__())


class InputError(EwasimError, ValueError):
    """Bad input, such as an invalid scenario, argument or data file. It is also a ValueError.

    Its message joins the parameters, each of which is also an attribute.

    Parameters
    ----------
    cause : str
        What is wrong.
    fix : str, optional
        How to put it right.
    key : str, optional
        The scenario key or the argument at fault.
    file : str, optional
        The file that the input came from, or another origin such as ``"overrides"``.
    line : int, optional
        The line of that file.

    Examples
    --------
    >>> import simulator
    >>> try:
    ...     simulator.load_scenario("stable", {"game.b": 2})
    ... except simulator.InputError as error:
    ...     print(error.key, "|", error.cause)
    game.b | 2 is out of range
    """

    def __init__(
        self,
        cause: str,
        fix: str = "",
        key: str = "",
        file: str = "",
        line: int | None = None,
    ) -> None:
        super().__init__(cause, fix, key, file, line)
        self.cause, self.fix, self.key, self.file, self.line = cause, fix, key, file, line

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file, f"line {self.line}" if self.line else ""]))
        message = ": ".join(filter(None, [place, self.key, self.cause]))
        return printable(f"{message}\nFix: {self.fix}" if self.fix else message)


class RunFolderError(EwasimError):
    """A run folder cannot be read or written. The message says why, and what to do.

    The folder may hold something else, be in use by another process, be unfinished or damaged, or
    lie on a full disk.

    Examples
    --------
    >>> import simulator
    >>> try:
    ...     simulator.open_run("nowhere")
    ... except simulator.RunFolderError as error:
    ...     print(error)
    nowhere is not a run folder: it has no run.json
    """


class RuleError(EwasimError):
    """A fault in the code of a learning rule, for its author to mend."""


def resembles(typed: str, known: str) -> bool:
    """Whether a name is near enough to a known one to be a slip for it."""
    typed, known = typed.casefold(), known.casefold()
    alike = difflib.SequenceMatcher(None, typed, known).ratio() > 0.79
    return alike or sorted(typed) == sorted(known)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A fix for a word that is not among the known ones."""
    spellings = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), spellings, n=1)
    if close:
        return f"did you mean '{spellings[close[0]]}'?"
    names = list(spellings.values())
    return "use one of: " + ", ".join(names[:20]) + (", ..." if len(names) > 20 else "")
