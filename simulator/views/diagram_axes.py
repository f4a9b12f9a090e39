"""Turn a diagram's fixed and ranging parameters into a grid, labelled axes and a title."""

from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes

from simulator.compiled.jit import Floats
from simulator.errors import InputError
from simulator.theory.sewa.parameters import checked, checked_count

ValueOrRange: TypeAlias = float | tuple[float, float]  # one value, or a range (low, high)

SHARE_LABEL = "share on route 1, $x$"
SYMBOLS = {"a": "a", "sigma": r"\sigma", "b": "b"}  # the first that ranges is drawn across
_MEANINGS = {"a": "intensity of choice", "sigma": "memory loss", "b": "Nash equilibrium"}
_FINEST = 5000


def title(**fixed: float) -> str:
    """Such as 'a = 17, σ = 0.25'."""
    return ", ".join(f"${SYMBOLS[name]}$ = {value:.6g}" for name, value in fixed.items())


class ParameterGrid:
    """The values of a, b and σ at which a diagram is computed.

    A range is cut into equal parts and sampled at their centres, so it may end at a = 0 or b = 1.
    """

    def __init__(
        self,
        a: ValueOrRange,
        b: ValueOrRange,
        sigma: ValueOrRange,
        dimensions: int,
        resolution: int,
    ) -> None:
        parameters = {"a": a, "b": b, "sigma": sigma}
        self.ranges = {
            name: _range(name, parameters[name]) for name in SYMBOLS if np.ndim(parameters[name])
        }
        if len(self.ranges) != dimensions:
            wanted = ("none", "one", "two")[dimensions]
            raise InputError(
                f"this diagram needs a range for {wanted} of a, b and sigma, "
                f"and has {len(self.ranges)}",
                f"give {wanted} a range, and each of the rest one value",
            )
        self.fixed = {
            name: checked(name, given)
            for name, given in parameters.items()
            if name not in self.ranges
        }
        count = checked_count("resolution", resolution, 2, _FINEST)
        fractions = (np.arange(count) + 0.5) / count
        centres = [low + (high - low) * fractions for low, high in self.ranges.values()]
        self.values: dict[str, Floats] = {
            **{name: np.array(value) for name, value in self.fixed.items()},
            **dict(zip(self.ranges, np.meshgrid(*centres, sparse=True), strict=True)),
        }

    @property
    def parameters(self) -> tuple[Floats, Floats, Floats]:
        """a, b and σ, which broadcast to [across] or [up, across]."""
        return self.values["a"], self.values["b"], self.values["sigma"]

    def label(self, ax: Axes) -> None:
        """Set the ends and labels of the ranging axes, and put the rest in the title."""
        for axis, (name, ends) in zip("xy", self.ranges.items(), strict=False):
            ax.set(**{f"{axis}lim": ends, f"{axis}label": f"{_MEANINGS[name]}, ${SYMBOLS[name]}$"})
        ax.set_title(title(**self.fixed))


def _range(name: str, given: ValueOrRange) -> tuple[float, float]:
    ends = np.ravel(given).tolist()
    if len(ends) != 2:
        raise InputError(f"has {len(ends)} values", "give one value, or a range (low, high)", name)
    for end in ends:
        if end not in (0, 1):
            checked(name, end)
    if not ends[0] < ends[1]:
        raise InputError(f"the range {ends[0]:g} to {ends[1]:g} is empty", "put low first", name)
    return ends[0], ends[1]
