name: grid
description: A grid of streets from TNTP files, with a closure
game:
  kind: network
  endowment: 0.0
  resources: {}
  net: grid_net.tntp
  trips: grid_trips.tntp
  nodes: grid_node.tntp
  paths: 3
population:
  learning: {rule: ewa, lambda: 0.015, sigma: 0.005, delta: 1.0, kappa: 1.0, initial_experience: 1.0}
  foregone: counterfactual
  initial_attractions: 0.0
  agents: 60
  batch: 1
  groups:
  - {name: regulars, share: 0.8}
  - name: visitors
    learning: {sigma: 0.1}
    share: rest
events: []
run:
  steps: 3
  replicates: 1
  seed: 1
  burn_in: 1
  engine: arrays
  common_random_numbers: true
  limits: []
record: {trace: true, totals: true, resources: true, every: 1, agents: 0}
