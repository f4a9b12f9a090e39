"""The explorer's figures, as images. They need no Solara."""

import functools
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from simulator.comparison.approach import LIMIT_NAMES, caution
from simulator.theory.sewa import SEWAMap
from simulator.theory.two_routes import as_sewa_map
from simulator.views.comparison import draw_sewa, draw_steps
from simulator.views.diagrams import plot_map, plot_periods
from simulator.views.explore.live import WINDOW, LiveModel, RecentSteps
from simulator.views.style import (
    GUIDE,
    LIMIT,
    POPULATION,
    data_url,
    finish,
    house_style,
    new_figure,
    shortened,
)

_INCHES, _DPI = (4.8, 2.7), 140
_UNIT = (-0.03, 1.03)
_COBWEB_STEPS, _DIAGRAM_RESOLUTION = 30, 200
_DRAWING = threading.Lock()  # Matplotlib's settings and fonts are shared by all threads


class LiveFigure(NamedTuple):
    """A figure and how to read it. Where none applies, there is only the caption."""

    name: str
    image: str | None
    caption: str


def live_figures(model: LiveModel) -> list[LiveFigure]:
    """The population beside its limit, the cobweb, the agents, and the period diagram."""
    recent = model.recent
    step = max(recent.first_step + len(recent.shares) - 1, 0)
    sewa = _limit_map(model, step)
    return [
        LiveFigure(
            "shares",
            _image(functools.partial(_plot_shares, model, recent)),
            f"Blue is the population's share in its last {WINDOW} steps. Black is the "
            f"{LIMIT_NAMES[model.kind]} limit, from the same start."
            f"{' Green dashes are the sEWA limit.' * bool(recent.sewa_shares.size)} "
            f"{caution(model.setup, model.kind)}".strip(),
        ),
        LiveFigure(
            "cobweb",
            _image(functools.partial(_plot_cobweb, model, recent, sewa)),
            "The population goes up or down to its next share, then across to the diagonal. "
            + ("The limit would turn on the curve." if sewa else "The limit turns at the crosses."),
        ),
        LiveFigure(
            "agents",
            _image(functools.partial(_plot_agents, model, recent), right=0.93),
            "A row for each agent, up to 200. Upright stripes are agents that move as one; level "
            "stripes are agents that have specialised.",
        ),
        _period_diagram(model, step, sewa),
    ]


def _image(draw: Callable[[Axes], object], right: float = 0.97) -> str:
    """Fixed margins keep the frames still, and take half the time of a fitted layout."""
    with _DRAWING, house_style():
        figure, (ax,) = new_figure(panel=_INCHES)
        figure.set_layout_engine(None)
        figure.subplots_adjust(left=0.125, bottom=0.185, right=right, top=0.83)
        draw(ax)
        return data_url(figure, _DPI, pil_kwargs={"compress_level": 1})


def _limit_map(model: LiveModel, step: int) -> SEWAMap | None:
    return as_sewa_map(model.setup.stretch_at(step), model.kind)


def _labels(model: LiveModel) -> tuple[str, str]:
    return f"N = {len(model.learners):,}", f"{LIMIT_NAMES[model.kind]} limit"


def _name(model: LiveModel) -> str:
    name = shortened(model.strategy, 18)
    if len(model.setup.groups) == 1:
        return name
    return f"{name} ({shortened(model.cohort.group, 12)})"


def _plot_shares(model: LiveModel, recent: RecentSteps, ax: Axes) -> None:
    steps = recent.first_step + np.arange(WINDOW)
    own = steps[: len(recent.shares)], recent.shares
    draw_steps(ax, own, (steps, recent.limit_shares), _labels(model))
    if recent.sewa_shares.size:
        draw_sewa(ax, steps, recent.sewa_shares)
    ax.set(xlim=(steps[0] - 1, steps[-1] + 1), ylim=_UNIT)
    finish(ax, "", "Step", "Share").set_title(f"Share on {_name(model)}", pad=20, parse_math=False)


def _plot_cobweb(model: LiveModel, recent: RecentSteps, sewa: SEWAMap | None, ax: Axes) -> None:
    own, limit = _labels(model)
    if sewa:
        for line in plot_map(sewa, ax=ax).lines:
            line.set_label(limit if line.get_label() == "$f$" else line.get_label())
    else:
        orbit = recent.limit_shares
        ax.plot([0, 1], [0, 1], color=GUIDE, lw=0.8)
        ax.plot(orbit[:-1], orbit[1:], "+", color=LIMIT, label=limit)
    corners = np.repeat(recent.shares[-_COBWEB_STEPS:], 2)
    ax.plot(corners[:-1], corners[1:], color=POPULATION, lw=0.7, alpha=0.8, label=own)
    ax.plot(corners[-1:], corners[-1:], "o", color=POPULATION, zorder=5)
    ax.set(xlim=_UNIT, ylim=_UNIT)
    finish(ax, "Cobweb", f"Share on {_name(model)}", "Share one step later")


def _plot_agents(model: LiveModel, recent: RecentSteps, ax: Axes) -> None:
    played = len(recent.shares)
    rows = recent.probabilities.T if played else np.full((1, 1), np.nan)
    rows = rows[np.argsort(rows.mean(axis=1), kind="stable")]
    left = recent.first_step - 0.5
    extent = (left, left + rows.shape[1], 0, len(rows))
    look = {"origin": "lower", "aspect": "auto", "interpolation": "nearest", "cmap": "cividis"}
    image = ax.imshow(rows, vmin=0, vmax=1, extent=extent, **look)  # type: ignore[arg-type]
    ax.figure.colorbar(image, ax=ax, fraction=0.06, pad=0.02, ticks=[0, 0.5, 1])
    if not played:
        ax.text(0.5, 0.5, "Press play, or Step", ha="center", transform=ax.transAxes)
    ax.set_xlim(left, left + WINDOW)
    ax.locator_params(integer=True, nbins=6)
    finish(ax, "", "Step", "Agent, in order")
    ax.set_title(f"Probability of {_name(model)}", parse_math=False)


def _period_diagram(model: LiveModel, step: int, sewa: SEWAMap | None) -> LiveFigure:
    name, caption = "period diagram", "The period that the limit settles to, by a and b. "
    if sewa is None and model.setup.has_sewa_limit:
        sewa = as_sewa_map(model.setup.as_sewa().stretch_at(step), "sewa")
        caption = "The period for sEWA agents, with δ = κ = 1; these agents' limit may differ. "
    elif sewa and not model.setup.is_sewa:
        caption += "With κ < 1, the a that counts is a·(1 − η(1 − κ)). "
    if sewa is None:
        return LiveFigure(
            name,
            None,
            "There is no period diagram for these settings. It needs identical agents on two "
            "routes whose costs are linear and cross.",
        )
    caption += "The ring marks these settings, and dashes bound the predictable band."
    return LiveFigure(name, _period_image(sewa.a, sewa.b, sewa.sigma), caption)


@functools.lru_cache(maxsize=32)
def _period_image(a: float, b: float, sigma: float) -> str:
    def draw(ax: Axes) -> None:
        a_range = (0.0, max(56.0, 1.04 * a))
        plot_periods(a_range, sigma=sigma, ax=ax, resolution=_DIAGRAM_RESOLUTION)
        legend = ax.get_legend()
        assert legend is not None
        patches = legend.get_patches()
        ax.legend(handles=patches, loc="center left", bbox_to_anchor=(1, 0.5), fontsize="x-small")
        for colour, width in (("white", 4), ("black", 2)):
            ax.plot(a, b, "o", ms=10, mfc="none", mec=colour, mew=width, clip_on=False)
        ax.set_title(f"Periods at σ = {sigma:.4g}")

    return _image(draw, right=0.75)
