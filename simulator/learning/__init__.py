"""How one agent chooses and learns. Each learning rule is one file in `rules/`."""
