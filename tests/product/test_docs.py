"""The manual's code runs, prints what the manual says, and its scenarios and links are sound."""

import importlib
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import yaml
from matplotlib.figure import Figure
from places import CHECKOUT

import simulator

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
RUNNABLE = ["README", "tutorial", "comparing", "kinetic-limit", "runs", "own-rules", "viewing"]
SLOW = ["README", "tutorial", "comparing", "kinetic-limit", "own-rules", "viewing"]
FENCE = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOT_HERE = re.compile(r"ewasim explore|--scheduler")  # one serves, and one needs a cluster


def blocks(page):
    return FENCE.findall(page.read_text(encoding="utf-8"))


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def commands(block):
    """The arguments of each call of ewasim."""
    for line in re.split(r"\n|&&", block.replace("\\\n", " ")):
        words = shlex.split(line.removeprefix("$ "), comments=True)
        if words and Path(words[0]).name == "ewasim" and not NOT_HERE.search(line):
            yield words[1:]


def squeezed(text):
    return " ".join(text.split())


def runnable_pages():
    for page in PAGES:
        if page.stem in RUNNABLE:
            marks = [pytest.mark.slow] if page.stem in SLOW else []
            yield pytest.param(page, id=page.stem, marks=marks)


@pytest.mark.parametrize("page", list(runnable_pages()))
def test_the_code_runs_and_prints_what_follows_it(page, ewasim, capsys):
    """A YAML block headed by a file's name is saved. A text block is output to expect."""
    namespace, printed, ran = {"__name__": "__main__"}, "", 0
    for language, block in blocks(page):
        if language == "yaml" and (name := re.match(r"# (\S+\.yaml)\n", block)):
            Path(name[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(compile(block, page.name, "exec"), namespace)
            printed, ran = capsys.readouterr().out, ran + 1
        elif language in ("sh", "console"):
            results = [ewasim(*arguments) for arguments in commands(block)]
            assert [result.err for result in results if result.code] == []
            printed, ran = "".join(result.out for result in results), ran + len(results)
        elif language == "text":
            for line in block.splitlines():
                assert squeezed(line) in squeezed(printed)
    plt.close("all")
    assert ran


def test_every_runnable_page_exists():
    assert set(RUNNABLE) <= {page.stem for page in PAGES}


def whole_scenarios():
    for page in PAGES:
        for language, block in blocks(page):
            if language == "yaml" and {"game", "population", "run"} <= set(yaml.safe_load(block)):
                yield pytest.param(block, id=page.stem)


@pytest.mark.parametrize("block", list(whole_scenarios()))
def test_a_whole_scenario_is_valid(block, ewasim, tmp_path):
    for file in (CHECKOUT / "scenarios").glob("*.tntp"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    (tmp_path / "page.yaml").write_text(block, encoding="utf-8")
    printed = ewasim("check", "page.yaml")
    assert printed.code == 0, printed.err


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\(((?!\w+:)[^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+)\.md\)", prose(CHECKOUT / "README.md")))
    assert linked == {page.stem for page in PAGES} - {"README", "index", "changelog"}


def tables(text):
    """Each table as rows of cells. As on GitHub, it runs to the next blank line."""
    for table in re.findall(r"^ *\|.*(?:\n.+)*", text, re.MULTILINE):
        rows = (line.strip().removeprefix("|").removesuffix("|") for line in table.splitlines())
        yield [[cell.strip() for cell in re.split(r"(?<!\\)\|", row)] for row in rows]


def faults(table):
    header, *rest = table
    rules = [all(re.fullmatch(":?-+:?", cell) for cell in row) for row in rest]
    if "" in header or len(set(header)) < len(header):
        yield f"empty or repeated headers: {header}"
    if rules[:1] != [True] or any(rules[1:]) or header in rest:
        yield f"not one header and one rule: {header}"
    if len(rest) < 2:
        yield f"no rows under {header}"
    yield from (f"{row} does not fit under {header}" for row in rest if len(row) != len(header))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_tables_are_well_formed(page):
    assert [fault for table in tables(prose(page)) for fault in faults(table)] == []


@pytest.mark.parametrize(
    "text",
    [
        "| a | b |\n|---|---|\n| 1 |",
        "| a | b |\n|---|\n| 1 | 2 |",
        "| a | b |\n|---|---|\n| `1|2` | 3 |",
        "| a | a |\n|---|---|",
        "| | b |\n|---|---|",
        "| a | b |\n| 1 | 2 |",
        "| a | b |\n|---|---|\n| c | d |\n|---|---|",
    ],
)
def test_a_malformed_table_is_noticed(text):
    (table,) = tables(text)
    assert list(faults(table))


@pytest.fixture
def performance(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "benchmarks")
    return importlib.import_module("performance_page")


def test_the_performance_tables_are_those_that_the_benchmarks_write(performance):
    text = performance.PAGE.read_text(encoding="utf-8")
    blocks = performance.BLOCK.findall(text)
    found = [(name, tuple(table[0])) for name, body in blocks for table in tables(body)]
    assert sorted(found) == sorted(performance.COLUMNS.items())
    assert list(tables(performance.BLOCK.sub("", text))) == []


@pytest.mark.parametrize(
    ("instructions", "place"), [("AVX-512", "laboratory"), ("AVX2", "laboratory, AVX2")]
)
def test_a_benchmark_rewrites_only_its_own_table_and_only_once_it_is_done(
    instructions, place, performance, tmp_path, monkeypatch
):
    before = performance.PAGE.read_text(encoding="utf-8")
    (page := tmp_path / "page.md").write_text(before, encoding="utf-8")
    monkeypatch.setattr(performance, "PAGE", page)
    monkeypatch.setattr(performance.processor, "name", lambda: "Abacus")
    monkeypatch.setattr(performance.processor, "instruction_set", lambda: instructions)
    with pytest.raises(ValueError, match="does not fit"), performance.table("laboratory") as row:
        row(2, "mixed")
    assert page.read_text(encoding="utf-8") == before
    with performance.table("laboratory") as row:
        row(2, "mixed", 1.2345, 1234.5, 10_000, "")
    after = page.read_text(encoding="utf-8")
    old, new = (dict(performance.BLOCK.findall(text))[place] for text in (before, after))
    assert after.replace(new, old) == before
    assert f"Abacus, with {instructions}" in new
    assert next(tables(new))[2:] == [["2", "mixed", "1.23", "1,234", "10,000", ""]]


@pytest.mark.slow
def test_the_tutorials_finding():
    sweep = {"population.agents": [100, 200, 400, 800]}
    changes = {"sweep": sweep, "run.steps": 8000, "run.replicates": 8, "record.trace": False}
    run = simulator.run("lock-in", overrides=changes)
    assert run.summary["nash"].eq(1).all()
    assert 1 < simulator.scaling(run, "lock_in_step").table["exponent"].iloc[0] < 1.3


def test_the_readmes_figure_shows_a_chaotic_limit_and_a_population_at_rest(study, monkeypatch):
    drawn, savefig = [], Figure.savefig

    def remember(figure, *arguments, **options):
        drawn.extend(ax.lines[0].get_ydata()[-200:] for ax in figure.axes)
        savefig(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", remember)
    _, (figure,) = study("readme_figure")
    limit, population = drawn
    assert len(set(limit)) == 200 and max(limit) - min(limit) > 0.5
    assert set(population) == {140 / 400}
    # The README should load quickly.
    for file in (figure, CHECKOUT / "docs" / "images" / figure.name):
        assert file.stat().st_size < 150_000
