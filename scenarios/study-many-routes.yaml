# These five routes take turns while memory loss is from 0.025 to 0.3, and more of it, up to 0.875,
# makes them chaotic. Drawn by analysis/finite_many_routes.py.
description: On five nearly equal routes, memory loss causes chaos
game:
  kind: congestion
  demand: 1
  resources:
    r1: {polynomial: [0, 4.8]}
    r2: {polynomial: [0, 4.9]}
    r3: {polynomial: [0, 5.0]}
    r4: {polynomial: [0, 5.1]}
    r5: {polynomial: [0, 5.2]}
population:
  agents: 10_000
  learning: {lambda: 8, sigma: 0.5}
  initial_split: [0.1, 0.15, 0.2, 0.25, 0.3]
run: {steps: 2000, replicates: 1, seed: 1}
record: {last: 200, totals: false, resources: false}
sweep:
  population.learning.sigma: {from: 0, to: 1, step: 0.005}
