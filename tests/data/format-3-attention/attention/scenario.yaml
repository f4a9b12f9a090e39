name: attention
game:
  kind: two_route
  b: 0.3
  demand: 1.0
  endowment: 1.0
  resources: {}
population:
  learning: {rule: ewa, a: 6.0, eta: 0.8, delta: 0.4, kappa: 0.0, initial_experience: 1.0}
  foregone: counterfactual
  initial_attractions: 0.0
  agents: 2000
  batch: 1
  groups:
  - {name: all}
events: []
run:
  steps: 130
  replicates: 2
  seed: 1
  burn_in: 65
  engine: arrays
  common_random_numbers: true
  limits: []
record: {trace: true, totals: false, resources: false, every: 1, agents: 0}
