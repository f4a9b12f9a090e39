# With δ < 1 an agent learns most about the route that it took, so luck hardens into habit. The
# kinetic limit keeps that luck, the mean field averages it away, and the sEWA map ignores δ.
# Drawn by analysis/finite_attention.py.
description: With δ < 1 populations follow the kinetic limit, not the mean field or the sEWA map
game: {kind: two_route, b: 0.3, endowment: 1}
population:
  agents: 500
  learning: {a: 4, sigma: 0.25, delta: 0.5, kappa: 1}
  initial_split: [0.3, 0.7]
run: {steps: 400, replicates: 8, seed: 1}
record: {trace: false}
sweep:
  population.batch: [1, 16, 256]
  population.learning.delta: {from: 0, to: 1, step: 0.05}
