"""The options that every study shares."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from simulator.views.style import save_figure


def study_parser(question: str | None) -> argparse.ArgumentParser:
    """A parser with --quick, --out and --format, to which a study may add its own options."""
    parser = argparse.ArgumentParser(description=question)
    parser.add_argument("--quick", action="store_true", help="a rough answer in seconds")
    parser.add_argument("--out", type=Path, default=Path("figures"), help="folder for figures")
    parser.add_argument("--format", choices=["png", "pdf"], default="png")
    return parser


def save(figure: Figure, name: str, options: argparse.Namespace) -> None:
    """Save a figure where the options say, and print its path."""
    print(save_figure(figure, options.out / f"{name}.{options.format}"))
