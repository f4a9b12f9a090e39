name: scenario
game:
  kind: two_route
  b: 0.4
  demand: 1.0
  endowment: 1.0
  resources: {}
population:
  learning:
    rule: ewa
    lambda: 3.0
    eta:
      uniform: [0.5, 0.9]
    delta: 0.5
    kappa: 0.3
    initial_experience: 1.0
  foregone: counterfactual
  initial_attractions: 0.0
  agents: 20
  batch: 2
  groups:
  - {name: all}
events: []
run:
  steps: 30
  replicates: 1
  seed: 1
  burn_in: 2
  engine: arrays
  common_random_numbers: true
  limits: []
record: {trace: true, totals: false, resources: false, every: 1, agents: 0}
