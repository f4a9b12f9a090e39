"""A run against its limits: each replicate's summary and regime, their means, and the verdict."""
