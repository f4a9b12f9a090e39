# Sampling noise of size 1/√N grows by the factor exp(Λ) a step, so a hundred times more agents buy
# only a few more steps. Drawn by analysis/finite_divergence.py.
description: How long a population follows a chaotic limit, from ten thousand to a trillion agents
game: {kind: two_route, b: 0.35}
population:
  agents: 10_000
  learning: {a: 17, sigma: 0}
  foregone: observed
  initial_split: [0.2, 0.8]
run:
  engine: counts
  steps: 400
  replicates: 8
  seed: 1
  common_random_numbers: false        # errors are taken over starts, which must be independent
record: {trace: false}
sweep:
  cases:                              # three chaotic maps
    weak: {population.learning.a: 15}
    middling: {}
    strong: {population.learning.a: 18, game.b: 0.25}
  population.agents: {from: 1e4, to: 1e12, count: 5, scale: log}
  population.initial_split: {from: 0.02, to: 0.98, count: 200}   # one start alone misleads
