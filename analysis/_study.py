"""What every study shares."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simulator.files import replacing
from simulator.printing import print_in_utf8
from simulator.views.style import save_figure


def study_parser(question: str | None) -> argparse.ArgumentParser:
    """A parser with --quick, --out and --format, to which a study may add its own options."""
    print_in_utf8()
    parser = argparse.ArgumentParser(description=question)
    parser.add_argument("--quick", action="store_true", help="a rough answer in seconds")
    parser.add_argument("--out", type=Path, default=Path("figures"), help="folder for figures")
    parser.add_argument("--format", choices=["png", "pdf"], default="png")
    return parser


def save(figure: Figure, name: str, options: argparse.Namespace) -> None:
    """Save a figure where the options say, and print its path."""
    print(save_figure(figure, options.out / f"{name}.{options.format}"))


def report(table: pd.DataFrame, name: str, options: argparse.Namespace) -> None:
    """Print a table of findings, and save it beside the figure."""
    options.out.mkdir(parents=True, exist_ok=True)
    with replacing(path := options.out / f"{name}.csv") as file:
        table.to_csv(file, index=False)
    print(table.to_string(index=False, float_format="{:.4g}".format), path, "", sep="\n")


def set_titles(row: Sequence[Axes], *titles: str) -> None:
    """Title a row of plots at one height, above the tallest of their legends."""
    pad = max(ax.titleOffsetTrans.get_matrix()[1, 2] * 72 / ax.figure.dpi for ax in row)
    for ax, title in zip(row, titles, strict=True):
        ax.set_title(title, pad=pad)
