"""The command that checks this installation's engines."""

from typing import Annotated

import typer

from simulator.cli.output import JsonFlag, print_json, tell


def verify(
    quick: Annotated[bool, typer.Option("--quick", help="Play a tenth as much.")] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="A fresh one unless given.")] = None,
    engine: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Only arrays, packed, threads, mesa or counts. Repeat it for more."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check every engine against exact laws and theory. Exits 1 if a check fails."""
    from simulator import verification
    from simulator.version import versions

    result = verification.verify(
        seed, quick=quick, engines=engine or (), on_start=lambda name: tell(f"Checking {name}")
    )
    failed, rate = len(result.failures), verification.FALSE_ALARM_RATE
    if as_json:
        settings = {"seed": str(result.seed), "quick": quick, "false_alarm_rate": rate}
        checks = [finding._asdict() for finding in result.findings]
        print_json({"passed": not failed, **settings, "versions": versions(), "checks": checks})
    else:
        for each in result.findings:
            figure = (
                f"error {each.error:.1e}" if each.p_value is None else f"p = {each.p_value:.2g}"
            )
            print(f"{each.engine:9}{each.check:30}{figure:15}{'ok' if each.passed else 'FAILED'}")
        total = len(result.findings)
        outcome = f"{failed} of {total} checks FAILED" if failed else f"All {total} checks passed"
        print(f"\n{outcome}, with --seed {result.seed}.")
        print(f"A sound installation fails at most once in {1 / rate:,.0f} verifications.")
    raise typer.Exit(1 if failed else 0)
