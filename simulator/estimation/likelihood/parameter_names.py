"""The names by which the options of `estimate` may call a parameter, σ and ρ among them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simulator.errors import InputError
from simulator.readers.numbers import parse_number
from simulator.readers.user_table import plain


def standard_name(stated: str) -> str:
    """A parameter's name here. Camerer and Ho's φ is η, and sEWA's σ is 1 - η."""
    if plain(stated) == "rho":
        raise InputError("rho = eta·(1 - kappa) can only be fixed", "name eta or kappa", stated)
    return "eta" if plain(stated) in ("phi", "sigma") else plain(stated)


def check_priors(priors: Mapping[str, Any]) -> None:
    """Refuse a prior on σ, which would be taken for one on η."""
    if any(plain(key) == "sigma" for key in priors):
        raise InputError("it cannot have a prior", "give one for eta = 1 - sigma", "sigma")


def fixed_values(
    fix: Mapping[str, Any],
    resolve: Callable[[str], list[str]],
    allowed_range: Callable[[str], tuple[float, float]],
) -> dict[str, float]:
    """The option `fix` in terms of the parameters here, with any σ or ρ converted.

    `resolve` gives the parameters that a user's name stands for.
    """
    fixed: dict[str, float] = {}
    for key, stated in fix.items():
        try:
            value = parse_number(stated.item() if isinstance(stated, np.generic) else stated)
        except InputError as error:
            raise InputError(error.cause, error.fix, key) from None
        is_sigma = plain(key) == "sigma"
        if plain(key) == "rho":
            resolve("kappa")  # which fails under a rule that has none
        for name in ["rho"] if plain(key) == "rho" else resolve(key):
            low, high = (0, 1) if name == "rho" else allowed_range(name)
            if not low <= value <= high:
                raise InputError(
                    f"it cannot be {value:g}", f"keep it from {low:g} to {high:g}", key
                )
            if name in fixed:
                raise InputError(f"{name} is fixed twice", "keep one of the two", key)
            fixed[name] = 1 - value if is_sigma else value
    rho = fixed.pop("rho", None)
    return fixed if rho is None else fixed | _from_rho(rho, fixed)


def _from_rho(rho: float, fixed: Mapping[str, float]) -> dict[str, float]:
    """What Camerer and Ho's ρ = η(1 - κ) says of whichever of η and κ is not fixed."""
    eta, kappa = fixed.get("eta"), fixed.get("kappa")
    if eta is None and kappa is None:
        if rho == 0:  # η = 0 would do too, but κ has no effect there, so κ = 1 includes it
            return {"kappa": 1.0}
        if rho == 1:
            return {"eta": 1.0, "kappa": 0.0}
        cause = f"rho = eta·(1 - kappa) = {rho:g} ties kappa to eta, which the fit cannot do"
        raise InputError(cause, "fix eta or kappa as well, or fix kappa in place of rho", "rho")
    most = (1.0 if eta is None else eta) * (1 - (kappa or 0.0))
    if rho > most + 1e-9 or (None not in (eta, kappa) and rho < most - 1e-9):
        stated = " and ".join(f"{n} = {fixed[n]:g}" for n in ("eta", "kappa") if n in fixed)
        cause = f"rho = eta·(1 - kappa) cannot be {rho:g} with {stated}"
        raise InputError(cause, "drop rho, or change the values", "rho")
    if kappa is None:
        return {"kappa": max(1 - rho / most, 0.0) if most else 1.0}
    return {"eta": min(rho / most, 1.0)} if eta is None and most else {}
