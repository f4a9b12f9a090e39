# At a = 5 the fixed point attracts, since it loses stability only at a = 7.22. The population
# hovers around it, with a variance near 0.70/N.
description: A stable fixed point, and the noise around it
game: {kind: two_route, b: 0.4}       # the costs are 0.6·load and 0.4·load
population:
  agents: 10_000
  learning: {a: 5, sigma: 0.25}       # the intensity of choice, and memory loss
  initial_split: [0.2, 0.8]
run: {steps: 2000, replicates: 32, seed: 1}
