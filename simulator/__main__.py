"""`python -m simulator` is the `ewasim` command."""

from simulator.cli import main

main()
