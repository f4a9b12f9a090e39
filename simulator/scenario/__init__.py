"""The scenario format: from YAML, overrides and sweeps to a checked, resolved model."""
