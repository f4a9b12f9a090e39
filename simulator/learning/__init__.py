"""How one agent chooses and learns. Engines, limits and the likelihood share these formulas."""
