"""Questions that take several runs: scaling laws, the gap's parts, and the N that suffices."""
