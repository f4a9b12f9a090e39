# The limit is chaotic for ever. But an agent adds its own weight to any route that it thinks of
# moving to, so agents drift apart and freeze. Drawn by analysis/finite_lock_in.py.
description: How long chaos lasts before a population of N locks in
game: {kind: two_route, b: 0.35}
population:
  agents: 400
  learning: {a: 17, sigma: 0}
  foregone: counterfactual            # with observed, the chaos never ends
  initial_split: [0.2, 0.8]
run: {steps: 40_000, replicates: 64, seed: 1}
record: {trace: false}
sweep:
  population.agents: [100, 200, 400, 800, 1600, 3200]   # b(N + 1) is never whole
