# At a = 7.22233 the fixed point's multiplier is -1, and only cubic terms pull the share back.
# Drawn by analysis/finite_threshold.py.
description: At the stability threshold, fluctuations fall as the fourth root of N
game: {kind: two_route, b: 0.4}
population:
  agents: 1000
  learning: {a: 7.22233, sigma: 0.25}
  foregone: observed                  # the threshold is then the same at every N
  initial_split: [0.412, 0.588]       # the fixed point
run:
  engine: counts                      # its cost does not depend on N
  steps: 400_000                      # a disturbance lasts about √N steps
  burn_in: 40_000
  replicates: 16
  seed: 1
record: {trace: false}
sweep:
  population.learning.a: [5, 7.22233]
  population.agents: {from: 1e3, to: 1e8, count: 6, scale: log}
