"""Where the kinetic limit differs from the mean field, and where it can be worked out."""

from simulator.model.setup import Setup

MAX_SLOTS = 100


def learns_from_own_choice(setup: Setup) -> bool:
    """Whether some agents stay random however many there are, as with δ < 1."""
    return any(
        each.learns_from_own_choice for stretch in setup.stretches for each in stretch.behaviours
    )


def kinetic_obstacle(setup: Setup) -> str:
    """Why the limit that more agents approach is out of reach, or "" if it is not."""
    if any(stretch.game.is_random for stretch in setup.stretches):
        return "shocks hit all agents at once, so the shares stay random however many there are"
    if learns_from_own_choice(setup) and len(setup.slots) > MAX_SLOTS:
        return (
            f"the groups have {len(setup.slots):,} strategies in all, and it can follow {MAX_SLOTS}"
        )
    return ""
