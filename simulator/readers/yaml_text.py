"""YAML as plain mappings, lists and text, with the line of every key."""

# PyYAML parses the text into nodes, and this file makes the tree from them. `yaml.safe_load` gives
# no line numbers, lets the last of two equal keys win, and has no cap on what aliases expand to.
# It also reads [1e-3, 010, no, 1,000] as ["1e-3", 8, False, 1, 0], so here scalars stay text.

import itertools
import re
from typing import Any

import yaml

from simulator.errors import InputError
from simulator.printing import Text

KeyPath = tuple[str | int, ...]

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 20
_CHARACTERS_IN_A_VALUE = 100  # longer text counts as several, since aliases repeat it for free
_COMMA_NUMBER = re.compile(r"[-+]?\d+,\d+")
_SPACED_NUMBER = re.compile(r"[-+]?\d*(?P<fraction>\.\d*)?(?: [1-9]\d\d)+(?:\.\d*)?")
_NULLS = ("null", "Null", "NULL", "~")
_SYNTAX_FIX = "indent with spaces, close each bracket and quote, and put a space after each colon"


class _ShallowLoader(yaml.BaseLoader):
    """Refuses deep nesting at its line, before PyYAML runs out of stack."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise too_deep(self.line + 1)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def too_deep(line: int | None = None) -> InputError:
    """The error for nesting past the cap."""
    return InputError(f"nested more than {MAX_DEPTH} levels deep", "flatten it", line=line)


def too_many_values(line: int | None = None) -> InputError:
    """The error for a scenario past the cap on its size."""
    cause = f"more than {MAX_VALUES:,} values, with aliases expanded"
    return InputError(cause, "make the scenario smaller", line=line)


def read_yaml(text: bytes | str) -> tuple[Any, dict[KeyPath, int]]:
    """The tree, and the line at which each path in it starts."""
    if len(text) > MAX_BYTES:
        raise InputError(f"larger than {MAX_BYTES:,} bytes", "check that it is a scenario file")
    documents = _parse(text)
    if len(documents) > 1:
        fix = "keep one scenario in a file"
        raise InputError("a second YAML document", fix, line=_line(documents[1]))
    builder = _TreeBuilder()
    tree = builder.convert(documents[0], ()) if documents else None
    return tree, builder.lines


def _parse(text: bytes | str) -> list[yaml.Node]:
    """The top node of each document that is not empty."""
    try:
        return [node for node in yaml.compose_all(text, _ShallowLoader) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        cause = f"not valid YAML: {error.problem}{context}"
        raise InputError(cause, _SYNTAX_FIX, line=mark.line + 1 if mark else None) from None
    except yaml.YAMLError as error:
        cause = f"not readable as text: {str(error).splitlines()[0]}"
        raise InputError(cause, "save the file as UTF-8") from None
    except InputError:  # which is a ValueError too
        raise
    except (OverflowError, ValueError):
        fix = "put text with a backslash in single quotes"
        raise InputError("a \\U escape names no character", fix) from None


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _check_spaces(items: list[yaml.Node]) -> None:
    """Refuse a list like [6 200, 3], which may lack a comma."""
    spaced = [item for item in items if isinstance(item.value, str) and " " in item.value]
    for item in spaced:
        match = _SPACED_NUMBER.fullmatch(item.value)
        # Several spaced numbers show that the spaces are meant, unless one follows a point.
        if match and (len(spaced) == 1 or match["fraction"]):
            raise _one_number_or_two(item.value, item)


def _check_commas(items: list[yaml.Node]) -> None:
    """Refuse a list like [1,000] or [6,5, 2], in which a comma may be part of a number."""
    pairs = list(itertools.pairwise(items))
    unspaced = [(a, b) for a, b in pairs if b.start_mark.index == a.end_mark.index + 1]
    others_are_spaced = len(unspaced) < len(pairs)
    for before, after in unspaced:
        joined = f"{before.value},{after.value}" if isinstance(before.value, str) else ""
        has_leading_zero = re.search(r",0\d", joined)
        if _COMMA_NUMBER.fullmatch(joined) and (others_are_spaced or has_leading_zero):
            raise _one_number_or_two(joined, after)


def _one_number_or_two(text: str, node: yaml.Node) -> InputError:
    fix = "put a comma and a space between values, and write numbers like 1000 and 2.5"
    return InputError(f"{text[:60]} could be one number or two", fix, line=_line(node))


class _TreeBuilder:
    """Turns nodes into a tree, noting their lines and counting values against the caps."""

    def __init__(self) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.values = 0

    def convert(self, node: yaml.Node, path: KeyPath) -> Any:
        line = self.lines.setdefault(path, _line(node))
        self._count(node, len(path))
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise InputError(f"the tag {node.tag} is not supported", "remove it", line=line)
        if isinstance(node, yaml.SequenceNode):
            _check_spaces(node.value)
            _check_commas(node.value)
            return [self.convert(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            mapping = {}
            for name, (key, value) in self._entries(node, len(path)).items():
                self.lines[(*path, name)] = _line(key)
                mapping[name] = self.convert(value, (*path, name))
            return mapping
        assert isinstance(node, yaml.ScalarNode)
        return None if node.style is None and node.value in _NULLS else node.value

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys and values. Its own replace those that `<<` merges in."""
        sources: list[yaml.Node] = []
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        if not isinstance(node, yaml.MappingNode):
            raise InputError("<< can merge only mappings", "point it at one", line=_line(node))
        for key, value in node.value:
            line = _line(key)
            self._count(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise InputError("a key must be a word or a number", _SYNTAX_FIX, line=line)
            if key.value in own:
                first_key, _ = own[key.value]
                cause = f"repeated key, first on line {_line(first_key)}"
                raise InputError(cause, "keep one of the two", key.value, line=line)
            if key.value == "<<":
                sources += value.value if isinstance(value, yaml.SequenceNode) else [value]
            else:
                own[key.value] = key, value
        merged = {}
        for source in reversed(sources):
            self._count(source, depth)
            merged.update(self._entries(source, depth + 1))
        return merged | own

    def _count(self, node: yaml.Node, depth: int) -> None:
        text = node.value if isinstance(node.value, str) else ""
        self.values += 1 + len(text) // _CHARACTERS_IN_A_VALUE
        if depth > MAX_DEPTH:
            raise too_deep(_line(node))
        if self.values > MAX_VALUES:
            raise too_many_values(_line(node))


# A verdict is a subclass of str, which PyYAML would not write as the string that it is.
for _dumper in (yaml.Dumper, yaml.SafeDumper):
    _dumper.add_multi_representer(
        Text, lambda dumper, text: dumper.represent_str(str.__str__(text))
    )
