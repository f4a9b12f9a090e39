name: scenario
game:
  kind: two_route
  b: 0.4
  demand: 1.0
  endowment: 1.0
  resources: {}
population:
  learning: {rule: ewa, a: 5.0, sigma: 0.25, delta: 1.0, kappa: 1.0, initial_experience: 1.0}
  foregone: observed
  initial_attractions: 0.0
  agents: 20
  batch: 1
  groups:
  - {name: all}
events: []
run:
  steps: 30
  replicates: 1
  seed: 1
  burn_in: 2
  engine: counts
  common_random_numbers: true
  limits: []
record: {trace: true, totals: false, resources: false, every: 1, agents: 0}
