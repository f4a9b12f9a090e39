"""Every name in docs/api.md has a full numpydoc docstring, whose examples run as written."""

import dataclasses
import doctest
import inspect
import pkgutil
import pydoc
import re
from typing import NamedTuple

import matplotlib.pyplot as plt
import pytest
from numpydoc.docscrape import NumpyDocString
from places import CHECKOUT

import simulator

PAGE = (CHECKOUT / "docs" / "api.md").read_text(encoding="utf-8")
NAMES = re.findall(r"^ +~(simulator\.[\w.]+)$", PAGE, re.MULTILINE)
PACKAGES = [
    "simulator",
    "simulator.games.equilibrium",
    "simulator.games.network",
    "simulator.theory.sewa",
    "simulator.verification",
]


def sections(thing):
    """The parts of its own docstring. An inherited one does not count."""
    return NumpyDocString(inspect.cleandoc(thing.__doc__ or ""))


def described(entries):
    """The names that have a description. One entry may describe several, as in `a, b`."""
    names = (name for entry in entries if entry.desc for name in entry.name.split(","))
    return {name.strip().lstrip("\\*") for name in names}


def parameter_faults(function, parsed):
    parameters = inspect.signature(function).parameters
    taken = set(parameters) - {"self", "cls"}
    found = described(parsed["Parameters"] + parsed["Other Parameters"])
    yield from (f"the parameter {name} is not described" for name in sorted(taken - found))
    takes_any_keyword = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    if not takes_any_keyword:
        yield from (f"there is no parameter {name}" for name in sorted(found - taken))


def function_faults(function):
    parsed = sections(function)
    if not parsed["Summary"]:
        yield "no summary"
    yield from parameter_faults(function, parsed)
    returns_nothing = inspect.signature(function).return_annotation in (None, "None")
    if not (returns_nothing or parsed["Returns"] or parsed["Yields"]):
        yield "no Returns"


def public_members(cls):
    """The methods and properties on the class's page. `:meta private:` keeps one off the page."""
    for name, member in vars(cls).items():
        if isinstance(member, classmethod | staticmethod):
            member = member.__func__
        is_public = not name.startswith("_") or name == "__call__"
        is_code = inspect.isroutine(member) or isinstance(member, property)
        if is_public and is_code and ":meta private:" not in (member.__doc__ or ""):
            yield name, member


def fields(cls):
    if dataclasses.is_dataclass(cls):
        return {field.name for field in dataclasses.fields(cls) if not field.name.startswith("_")}
    return set(getattr(cls, "_fields", ()))


def class_faults(cls):
    parsed = sections(cls)
    attributes = described(parsed["Attributes"] + parsed["Parameters"])
    if not parsed["Summary"]:
        yield "no summary"
    if not attributes and not issubclass(cls, Exception):
        yield "no Attributes or Parameters"
    if parsed["Parameters"]:
        yield from parameter_faults(cls, parsed)
    yield from (f"the field {name} is not described" for name in sorted(fields(cls) - attributes))
    for name, member in public_members(cls):
        if inspect.isfunction(member):
            yield from (f"{name}: {fault}" for fault in function_faults(member))
        elif not member.__doc__ and name not in attributes:
            yield f"the property {name} is not described"


def faults(thing):
    found = list(class_faults(thing) if inspect.isclass(thing) else function_faults(thing))
    if not any(line.lstrip().startswith(">>>") for line in sections(thing)["Examples"]):
        found.append("no Examples")
    return found


def failed_examples(thing, name):
    """Doctest's report on the examples that fail, each docstring starting with no names."""
    docstrings = {name: thing.__doc__}
    if inspect.isclass(thing):
        docstrings |= {f"{name}.{key}": member.__doc__ for key, member in public_members(thing)}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner, report = doctest.DocTestRunner(verbose=False, optionflags=flags), []
    for title, text in docstrings.items():
        test = doctest.DocTestParser().get_doctest(
            text or "", {"__name__": "__main__"}, title, "", 0
        )
        if any(example.options.get(doctest.SKIP) for example in test.examples):
            report.append(f"{title} skips an example")
        runner.run(test, out=report.append)
    return "".join(report)


@pytest.mark.parametrize("name", NAMES)
def test_the_docstring_is_complete(name):
    assert faults(pkgutil.resolve_name(name)) == []


@pytest.mark.parametrize("name", ["simulator", *NAMES])
def test_the_examples_print_what_they_show(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = failed_examples(pkgutil.resolve_name(name), name)
    plt.close("all")
    if report:
        pytest.fail(report, pytrace=False)


@pytest.mark.parametrize("package", PACKAGES)
def test_every_exported_name_is_in_the_reference(package):
    module, listed = pkgutil.resolve_name(package), [pkgutil.resolve_name(name) for name in NAMES]
    for name in module.__all__:
        thing = getattr(module, name)
        assert thing in listed if callable(thing) else f"{name}`" in PAGE, name


def test_every_class_that_a_listed_function_returns_is_listed():
    listed = [pkgutil.resolve_name(name) for name in NAMES]
    returned = [inspect.signature(f).return_annotation for f in listed if inspect.isfunction(f)]
    own = {cls for cls in returned if inspect.isclass(cls) and "simulator" in cls.__module__}
    assert own and own - set(listed) == set()


def test_every_plot_function_that_the_manual_names_is_listed():
    pages = (CHECKOUT / "docs").glob("*.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert set(re.findall(r"\bplot_\w+", text)) <= {name.rpartition(".")[2] for name in NAMES}


def test_help_on_the_package_points_to_every_function_and_shows_its_docstring():
    shown = pydoc.render_doc(simulator, renderer=pydoc.plaintext)
    for name in simulator.__all__:
        if inspect.isfunction(function := getattr(simulator, name)):
            assert re.search(rf"\b{name}\b", simulator.__doc__), name
            assert function.__doc__.strip().splitlines()[0] in shown


class Careless(NamedTuple):
    """A class with one of each fault.

    Attributes
    ----------
    kept
        Described.
    """

    kept: int
    forgotten: int

    @property
    def bare(self):
        return 0

    def scaled(self, factor) -> int:
        """Scale it.

        Parameters
        ----------
        scale
            Misnamed.

        Examples
        --------
        >>> 1 + 1
        3
        >>> 1 / 0  # doctest: +SKIP
        """


def test_a_careless_docstring_is_noticed():
    assert faults(Careless) == [
        "the field forgotten is not described",
        "the property bare is not described",
        "scaled: the parameter factor is not described",
        "scaled: there is no parameter scale",
        "scaled: no Returns",
        "no Examples",
    ]
    report = failed_examples(Careless, "Careless")
    assert "skips an example" in report and "Expected:\n    3" in report
