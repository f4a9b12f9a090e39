"""How do a population's splits and discounted costs differ from the limit map's?"""

from _study import save, study_parser

import simulator
from simulator.views.comparison import comparison_figure
from simulator.views.text import comparison_text


def main(arguments: list[str] | None = None) -> None:
    parser = study_parser(__doc__)
    parser.add_argument(
        "scenario", nargs="?", default="memory-and-chaos", help="a file or an example"
    )
    parser.add_argument("--limit", help="sewa, mean_field, adiabatic or kinetic")
    options = parser.parse_args(arguments)
    quick = {"run.replicates": 2} if options.quick else {}
    comparison = simulator.compare(simulator.run(options.scenario, overrides=quick), options.limit)
    print(comparison_text(comparison))
    save(comparison_figure(comparison), "compare-with-limit", options)


if __name__ == "__main__":
    main()
