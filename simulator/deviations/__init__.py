"""How a replicate differs from a limit: statistics, regimes, scaling laws and the verdict."""
