# If every agent had the mean memory loss of 0.5, this game would have only a fixed point and a
# cycle of period 2. Drawn by analysis/finite_mixed_memories.py.
description: A mixture of long and short memories is chaotic where their mean is not
game: {kind: two_route, b: 0.45}
population:
  agents: 10_000
  learning:
    a: 60
    sigma: {choice: [0.1, 0.9]}       # each agent has one or the other, with equal chances
  initial_split: [0.2, 0.8]
run: {steps: 1500, replicates: 1, seed: 1}
record: {last: 200, totals: false, resources: false}
sweep:
  population.learning.a: {from: 2, to: 150, step: 0.5}
