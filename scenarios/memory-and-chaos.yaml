# The game and the intensity of `chaos`, but agents forget a quarter of the past each step. That
# turns chaos into a cycle of period 4. Try --set population.learning.sigma=0, and 0.5.
description: Memory loss tames chaos into a cycle of period 4
game: {kind: two_route, b: 0.35}
population:
  agents: 100_000
  learning: {a: 17, sigma: 0.25}
  initial_split: [0.2, 0.8]
run: {steps: 1000, replicates: 8, seed: 1}
