"""What the figures that a command or a script saves have in them."""

import numpy as np
from matplotlib.figure import Figure


def record_saved_figures(monkeypatch):
    """A list to which each figure is added as it is saved."""
    saved, save = [], Figure.savefig

    def savefig(figure, *arguments, **options):
        saved.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", savefig)
    return saved


def is_drawn(values, ax):
    """Whether each value is a coordinate of some point on the axes' lines or markers."""
    points = [line.get_xydata() for line in ax.lines]
    points += [np.asarray(collection.get_offsets()) for collection in ax.collections]
    return np.isclose(np.reshape(values, (-1, 1)), np.concatenate(points).ravel()).any(axis=1).all()
