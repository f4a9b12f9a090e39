name: scenario
game:
  kind: congestion
  demand: agents
  endowment: 40.0
  resources:
    main:
      polynomial: [6.0, 2.0]
      toll: 0.0
      closed: false
    côté:
      table: {0.0: 12.0, 8.0: 30.0}
      toll: 0.0
      shock: {add: 9.0, probability: 0.2}
      closed: false
population:
  learning:
    rule: ewa
    lambda: 0.2
    eta:
      beta: [8.0, 2.0]
      within: [0.0, 1.0]
    delta: 0.5
    kappa: 0.0
    initial_experience: 1.0
  foregone: counterfactual
  initial_attractions: 0.0
  agents: 6
  batch: 2
  groups:
  - name: patient
    learning:
      lambda:
        lognormal: [-2.0, 0.3]
        within: [0.0, 1.0e+30]
  - name: hasty
    learning:
      eta:
        uniform: [0.2, 0.6]
events:
- step: 3
  set: {game.resources.main.toll: 4.0}
run:
  steps: 6
  replicates: 2
  seed: 9223372036854775815
  burn_in: half
  engine: arrays
  common_random_numbers: false
  limits: []
record: {trace: true, totals: true, resources: true, every: 1, agents: 2}
sweep:
  population.agents: [6, 8]
  cases:
    plain: {}
    rich: {game.endowment: 50.0}
