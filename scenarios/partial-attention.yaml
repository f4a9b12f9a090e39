# Agents give half weight to the payoffs that they did not receive. Each then stays random however
# many there are, so the population follows the kinetic limit, far from the mean field. Longer
# batches bring those two together: try --set population.batch=200.
description: With δ < 1 agents form habits, and follow the kinetic limit
game:
  kind: two_route
  b: 0.3
  endowment: 1                        # with δ < 1 the level of payoffs matters, so it must be stated
population:
  agents: 2000
  learning: {a: 4, sigma: 0.25, delta: 0.5, kappa: 1}   # and so must κ
  initial_split: [0.3, 0.7]
run: {steps: 1000, replicates: 16, seed: 1}
