# The second two-agent game of Palaiopanos, Panageas and Piliouras (2017). In the adiabatic limit the
# linear rule converges, while the exponential one (Hedge), at the same learning rate,
# is chaotic. See it with --limit adiabatic. That limit keeps the two agents
# exactly alike; any sampling noise parts them, and they end on a route each.
description: Two agents; the linear rule converges, and the exponential one is chaotic
game:
  kind: congestion
  demand: agents
  resources:
    route1: {polynomial: [0, 1/4]}
    route2: {polynomial: [0, 1.4/4]}
population:
  agents: 2
  batch: 1000
  learning: {lambda: 40}              # the learning rate is 1 - exp(-40)
  initial_split: [0.3, 0.7]
run: {steps: 100, replicates: 8, seed: 1, limits: [adiabatic]}
sweep:
  population.learning.rule: [linear_mwu, ewa]
