"""Does noise theory predict the share's variance and spectrum?"""

import numpy as np
import pandas as pd
from _finite import route_1
from _study import report, save, set_titles, study_parser
from matplotlib.axes import Axes

import simulator
from simulator.views.finite import plot_spectrum, spectrum
from simulator.views.style import GUIDE, LIMIT, PALETTE, finish, house_style, new_figure

QUICK = {
    "run.replicates": 4,
    "sweep": {"population.agents": [1000], "population.learning.a": [2, 5]},
}
ORBITS = {
    "Around the fixed point, a = 5, b = 0.4": {},
    "Around the 4-cycle, a = 17, b = 0.35": {
        "game.b": 0.35,
        "population.learning.a": 17,
        "population.agents": 10**6,
        "population.foregone": "observed",
        "run.engine": "counts",
    },
}


def draw_variances(table: pd.DataFrame, scaled: Axes, relative: Axes) -> None:
    intensities = np.linspace(0.5, 7.05, 200)
    maps = [simulator.SEWAMap(a=a, b=0.4, sigma=0.25) for a in intensities]
    v, mu = np.array([(m.fixed_point * (1 - m.fixed_point), m.multiplier) for m in maps]).T
    theory = v * (1 + (intensities * v) ** 2 / (1 - mu**2))
    scaled.plot(intensities, theory, color=LIMIT, lw=0.9, label="theory, N → ∞")
    relative.axhline(1, color=GUIDE, lw=0.8)
    for (agents, rows), colour in zip(table.groupby("agents"), PALETTE, strict=False):
        look = {"fmt": "o", "ms": 3, "lw": 0.8, "color": colour, "label": f"N = {agents:,}"}
        scaled.errorbar(rows["a"], rows["n_variance"], 2 * rows["n_variance_se"], **look)
        relative.errorbar(rows["a"], rows["ratio"], 2 * rows["ratio_se"], **look)
    scaled.set_yscale("log")
    relative.set_xlim(scaled.get_xlim())
    finish(scaled, "", "Intensity of choice, a", "N × variance")
    finish(relative, "", "Intensity of choice, a", "Measured ÷ predicted")
    set_titles([scaled, relative], "Variance of the share", "Where theory makes a prediction")


@house_style()
def main(arguments: list[str] | None = None) -> None:
    options = study_parser(__doc__).parse_args(arguments)
    changes = QUICK if options.quick else {}
    cells = route_1(simulator.compare(simulator.run("study-noise", overrides=changes)).table)
    table = cells[["agents", "a", "prediction"]].assign(
        n_variance=cells["agents"] * cells["variance"],
        n_variance_se=cells["agents"] * cells["variance_se"],
        predicted=cells["agents"] * cells["predicted_variance"],
        ratio=cells["variance"] / cells["predicted_variance"],
        ratio_se=cells["variance_se"] / cells["predicted_variance"],
    )
    report(table, "finite-noise", options)
    figure, axes = new_figure(2, 2, panel=(4.2, 3.0))
    draw_variances(table, *axes[:2])
    fits = []
    for ax, (title, orbit) in zip(axes[2:], ORBITS.items(), strict=True):
        single = changes | orbit | {"sweep": {}, "record.trace": True}
        comparison = simulator.compare(simulator.run("study-noise", overrides=single))
        set_titles([plot_spectrum(comparison, ax)], title)
        found = spectrum(comparison)
        misses = found["power"] / found["predicted"] - 1
        fits.append(
            {
                "spectrum": title,
                "highest_to_lowest": found["predicted"].max() / found["predicted"].min(),
                "rms_miss": np.sqrt((misses**2).mean()),
                "rms_se": np.sqrt(((found["power_se"] / found["predicted"]) ** 2).mean()),
            }
        )
    report(pd.DataFrame(fits), "finite-noise-spectra", options)
    save(figure, "finite-noise", options)


if __name__ == "__main__":
    main()
