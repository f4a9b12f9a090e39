# A laboratory design: 18 players choose between a main road and a side road that has an incident
# in one round of five. A replicate is a session, and the panel is ready for `ewasim estimate`.
description: An 18-player route-choice experiment with incidents, and its panel
game:
  kind: congestion
  demand: agents                      # each player is one unit of load
  endowment: 40
  resources:
    main: {polynomial: [6, 2]}
    side: {polynomial: [12, 3], shock: {add: 19, probability: 0.2}}
population:
  agents: 18
  learning: {lambda: 0.3, eta: 0.9, delta: 0.5, kappa: 0}
run: {steps: 100, replicates: 40, seed: 1}
record: {agents: all}
