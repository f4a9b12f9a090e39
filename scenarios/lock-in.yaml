# The limit is that of `chaos`. But each of 400 agents knows that it adds to the route it takes, so
# agents drift apart, and freeze in the pure Nash equilibrium: 140 on route 1.
description: A finite population locks in although its limit is chaotic
game: {kind: two_route, b: 0.35}
population:
  agents: 400
  learning: {a: 17, sigma: 0}
  initial_split: [0.2, 0.8]
run: {steps: 6000, replicates: 32, seed: 1}
