# With little memory loss, small populations sort into specialists, which calms the cycles and the
# chaos of the limit. Drawn by analysis/finite_phases.py.
description: A phase diagram over the intensity of choice and the number of agents
game: {kind: two_route, b: 0.35}
population:
  agents: 1000
  learning: {a: 17, sigma: 0.01}
  initial_split: [0.2, 0.8]
run: {steps: 4000, replicates: 5, seed: 1}
record: {trace: false}
sweep:
  population.foregone: [counterfactual, observed]   # under observed costs agents stay alike
  population.agents: {from: 10, to: 3000, count: 21, scale: log}
  population.learning.a: {from: 2, to: 28, step: 0.5}
