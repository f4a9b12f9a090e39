# The middle panel of Figure 1 in Bielawski et al. (2023), played by populations of four sizes.
# Drawn by analysis/finite_bifurcations.py.
description: Bifurcation diagrams of finite populations, over the limit's
game: {kind: two_route, b: 0.4}
population:
  agents: 1000
  learning: {a: 17, sigma: 0.25}
  initial_split: [0.2, 0.8]
run: {steps: 1000, replicates: 4, seed: 1}
record: {last: 200, totals: false, resources: false}   # record.every would hide cycles
sweep:
  population.agents: [20, 100, 1000, 10_000]
  population.learning.a: {from: 2, to: 54, step: 0.125}
