# The fixed point attracts up to a = 7.22, and the noise around it grows as a nears that threshold.
# Drawn by analysis/finite_noise.py.
description: The variance around a stable fixed point, against noise theory
game: {kind: two_route, b: 0.4}
population:
  agents: 10_000
  learning: {a: 5, sigma: 0.25}
  initial_split: [0.4, 0.6]
run:
  steps: 4200
  burn_in: 200
  replicates: 24
  seed: 1
  common_random_numbers: false        # so that each cell is a test of its own
record: {trace: false}
sweep:
  population.agents: [100, 1000, 10_000]
  population.learning.a: [1, 2, 3, 4, 5, 5.5, 6, 6.5, 6.75, 7]
