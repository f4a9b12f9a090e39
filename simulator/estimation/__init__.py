"""EWA parameters from a panel of choices, by maximum likelihood."""
