"""Congestion games: cost functions, what each strategy costs in a round, and equilibria."""
