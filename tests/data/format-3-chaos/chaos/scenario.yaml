name: chaos
description: Chaos under full memory, where only distributions can be compared
game:
  kind: two_route
  b: 0.35
  demand: 1.0
  endowment: 0.0
  resources: {}
population:
  learning: {rule: ewa, a: 17.0, sigma: 0.0, delta: 1.0, kappa: 1.0, initial_experience: 1.0}
  foregone: observed
  initial_split: [0.2, 0.8]
  agents: 10000
  batch: 1
  groups:
  - {name: all}
events: []
run:
  steps: 400
  replicates: 3
  seed: 1
  burn_in: 200
  engine: arrays
  common_random_numbers: true
  limits: []
record: {trace: false, totals: false, resources: false, every: 1, agents: 0}
