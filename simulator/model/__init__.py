"""A resolved scenario: its cohorts, their parameters, and the stretches between events."""
