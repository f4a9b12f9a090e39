"""The engines. Each holds the state of some replicates, and advances it through a stretch."""
