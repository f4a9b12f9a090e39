"""Sphinx's settings for the manual. ./build-docs builds it."""

from typing import Any

from sphinx.application import Sphinx

import simulator

project = "ewasim"
release = simulator.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["templates"]
exclude_patterns = ["templates"]

myst_heading_anchors = 4  # links to headings, spelt as on GitHub
smartquotes = False  # they would turn the -- of an option into a dash

default_role = "code"  # docstrings mark code with single backticks, as the pages do
autodoc_typehints = "none"  # NumPy's aliases expand to several lines each
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
numpydoc_show_class_members = False  # the class template lists them in full
# On macOS and Windows these classes' pages would overwrite those of the functions run and scan.
autosummary_filename_map = {
    name: f"{name}-class" for name in ("simulator.Run", "simulator.theory.sewa.Scan")
}

html_theme = "furo"  # it brings its own scripts and uses the system's fonts, so needs no network
html_title = f"ewasim {release}"
html_show_copyright = False
html_copy_source = False
html_show_search_summary = False  # browsers refuse to fetch the summaries from file://


def skip_tuple_fields(app: Sphinx, what: str, name: str, member: Any, *_: Any) -> bool | None:
    """Leave out a named tuple's fields, which its docstring describes under Attributes."""
    return True if str(member.__doc__).startswith("Alias for field number") else None


def link_within_the_site(app: Sphinx, page: str, source: list[str]) -> None:
    """Point links to the two pages outside docs/ at the site's copies of them."""
    for outside, copy in [("../README.md", "index.md"), ("../CHANGELOG.md", "changelog.md")]:
        source[0] = source[0].replace(f"]({outside}", f"]({copy}")


def setup(app: Sphinx) -> None:
    """Sphinx calls this as it starts."""
    app.connect("autodoc-skip-member", skip_tuple_fields)
    app.connect("source-read", link_within_the_site)
