"""`ewasim theory` and `ewasim diagram`: the sEWA map, with no simulation."""

import enum
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from simulator.cli.output import JsonFlag, print_json
from simulator.errors import InputError

Parsed = TypeVar("Parsed")

_AVERAGED_STEPS = 1_000_000


class DiagramKind(enum.StrEnum):
    """The diagrams that `ewasim diagram` can draw."""

    BIFURCATION = "bifurcation"
    PERIOD = "period"
    LYAPUNOV = "lyapunov"
    REGIME = "regime"
    COBWEB = "cobweb"


_RANGES = {"a": (4.0, 54.0), "b": (0.0, 1.0), "sigma": (0.0, 1.0)}
_VALUES = {"a": 17.0, "b": 0.35, "sigma": 0.25}
_DIMENSIONS = {DiagramKind.COBWEB: 0, DiagramKind.BIFURCATION: 1}
_UNUSED = {DiagramKind.COBWEB: ("resolution", "threads"), DiagramKind.REGIME: ("start",)}


def _option(name: str, help_: str, metavar: str = "NUMBER") -> Any:
    return typer.Option(f"--{name}", help=help_, metavar=metavar, show_default=False)


def theory(
    a: Annotated[str, _option("a", "Intensity of choice, above 0.")],
    b: Annotated[str, _option("b", "Nash share of route 1, between 0 and 1.")],
    sigma: Annotated[str, _option("sigma", "Memory loss, from 0 to 1.")],
    start: Annotated[
        str | None, _option("start", "Add the attractor, mean costs and regret from this share.")
    ] = None,
    period: Annotated[
        str | None, _option("period", "Add every cycle of this period, stable or not.")
    ] = None,
    cascade: Annotated[
        bool, typer.Option("--cascade", help="Add the period doublings as a grows.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Analyse the sEWA map: fixed point, stability, attractors and entropy."""
    from simulator.readers.numbers import parse_integer, parse_number
    from simulator.theory.sewa import SEWAMap, period_doublings

    texts = {"a": a, "b": b, "sigma": sigma}
    sewa = SEWAMap(**{name: _parsed(parse_number, name, text) for name, text in texts.items()})
    result, lines = sewa.to_dict(), sewa.describe()
    if start is not None:
        share = _parsed(parse_number, "start", start)
        reached = sewa.attractor_from(share, precise=True)
        late = sewa.orbit_log_odds(share, _AVERAGED_STEPS, _AVERAGED_STEPS)
        averages = asdict(sewa.time_averages(reached.log_odds if reached.period else late))
        result["orbit"] = {"start": share, **reached.to_dict(), "time_averages": averages}
        lines[f"from {share:g}"] = str(reached)
        lines |= {f"  {name.replace('_', ' ')}": f"{mean:.6g}" for name, mean in averages.items()}
    if period is not None:
        cycles = sewa.periodic_orbits(length := _parsed(parse_integer, "period", period))
        result["periodic_orbits"] = [
            {"points": cycle.points, "multiplier": cycle.multiplier, "stable": cycle.stable}
            for cycle in cycles
        ]
        lines[f"cycles of period {length}"] = str(len(cycles))
        for number, cycle in enumerate(cycles, start=1):
            lines[f"  {number}"] = f"{_listed(cycle.points)} (multiplier {cycle.multiplier:.6g})"
    if cascade:
        found = period_doublings(sewa.b, sewa.sigma)
        result["cascade"] = {**asdict(found), "feigenbaum_ratios": found.feigenbaum_ratios}
        lines["period doublings"] = f"a = {_listed(found.thresholds)}"
        lines["Feigenbaum ratios"] = _listed(found.feigenbaum_ratios) or "none"
    if json:
        print_json(result)
    else:
        width = max(map(len, lines))
        print("\n".join(f"{name:<{width}}  {text}" for name, text in lines.items()))


def diagram(
    kind: Annotated[DiagramKind, typer.Argument(case_sensitive=False, help="Which diagram.")],
    a: Annotated[str | None, _option("a", "Default: 4:54, or 17.", "VALUE|LOW:HIGH")] = None,
    b: Annotated[str | None, _option("b", "Default: 0:1, or 0.35.", "VALUE|LOW:HIGH")] = None,
    sigma: Annotated[
        str | None, _option("sigma", "Default: 0:1, or 0.25.", "VALUE|LOW:HIGH")
    ] = None,
    start: Annotated[
        str | None, _option("start", "A share, or a critical point.", "SHARE|left|right")
    ] = None,
    resolution: Annotated[
        str | None, _option("resolution", "Grid points along each range.")
    ] = None,
    transient: Annotated[
        str | None, _option("transient", "Steps discarded first. Default: 20000; cobweb 0.")
    ] = None,
    steps: Annotated[str | None, _option("steps", "Steps then drawn or measured.")] = None,
    threads: Annotated[str | None, _option("threads", "Default: every core.")] = None,
    out: Annotated[
        Path | None, _option("out", "A .png, .pdf or .svg. Default: KIND.png.", "FILE")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Draw a diagram of the sEWA map.

    A bifurcation diagram ranges over one parameter; period, regime and Lyapunov diagrams over two
    (Lyapunov also over one). Parameters left out supply any missing range: a first, then b.
    """
    from simulator.readers.numbers import parse_integer, parse_number
    from simulator.theory.sewa import SEWAMap
    from simulator.views import diagrams, style

    counts = {"resolution": resolution, "transient": transient, "steps": steps, "threads": threads}
    options: dict[str, Any] = {
        name: _parsed(parse_integer, name, text)
        for name, text in counts.items()
        if text is not None
    }
    if start is not None:
        is_word = kind != DiagramKind.COBWEB and start.isalpha()
        options["start"] = start.lower() if is_word else _parsed(parse_number, "start", start)
    for name in _UNUSED.get(kind, ()):
        if name in options:
            raise InputError(f"a {kind} diagram has no use for it", "leave it out", f"--{name}")
    if kind == DiagramKind.BIFURCATION and "steps" in options:
        options["keep"] = options.pop("steps")
    parameters = _diagram_parameters({"a": a, "b": b, "sigma": sigma}, kind)
    figure, (ax,) = style.new_figure(panel=(5.6 if kind == DiagramKind.COBWEB else 7.0, 4.4))
    if kind == DiagramKind.COBWEB:
        diagrams.plot_cobweb(SEWAMap(**parameters), ax=ax, **options)
    else:
        plots: dict[DiagramKind, Callable[..., Any]] = {
            DiagramKind.BIFURCATION: diagrams.plot_bifurcation,
            DiagramKind.PERIOD: diagrams.plot_periods,
            DiagramKind.LYAPUNOV: diagrams.plot_lyapunov,
            DiagramKind.REGIME: diagrams.plot_regimes,
        }
        plots[kind](**parameters, ax=ax, **options)
    path = style.save_figure(figure, out or f"{kind}.png")
    if json:
        print_json({"kind": kind, "file": str(path), **parameters})
    else:
        print(path)


def _diagram_parameters(texts: dict[str, str | None], kind: DiagramKind) -> dict[str, Any]:
    """A value or a range for each parameter, those left out making up the ranges needed."""
    parameters = {
        name: _parsed(_value_or_range, name, text)
        for name, text in texts.items()
        if text is not None
    }
    ranges = sum(isinstance(given, tuple) for given in parameters.values())
    missing = _DIMENSIONS.get(kind, 2) - ranges
    if kind == DiagramKind.COBWEB and missing:
        raise InputError("a cobweb diagram takes no range", "give --a, --b and --sigma one value")
    for name in [name for name in texts if name not in parameters]:
        parameters[name] = _RANGES[name] if missing > 0 else _VALUES[name]
        missing -= 1
    if missing > (1 if kind == DiagramKind.LYAPUNOV else 0):
        raise InputError(
            f"a {kind} diagram needs more of --a, --b and --sigma to range",
            "write a range as LOW:HIGH, such as --a 4:54, or leave the option out",
        )
    return {name: parameters[name] for name in texts}


def _value_or_range(text: str) -> float | tuple[float, ...]:
    from simulator.readers.numbers import parse_number

    ends = re.split(r":|\.\.", text)
    if len(ends) > 2:
        raise InputError(f"'{text}' is not a range", "write LOW:HIGH; --resolution sets the count")
    return tuple(map(parse_number, ends)) if len(ends) == 2 else parse_number(text)


def _parsed(parse: Callable[[str], Parsed], name: str, text: str) -> Parsed:
    try:
        return parse(text)
    except InputError as error:
        raise InputError(error.cause, error.fix, f"--{name}") from None


def _listed(numbers: Any) -> str:
    return ", ".join(f"{number:.10g}" for number in numbers)
