# Agents react too strongly, and nearly all of them swing between the routes every step. The limit
# alternates between the shares 0.000346 and 0.876.
description: A cycle of period 2, in which the crowd overshoots every step
game: {kind: two_route, b: 0.35}
population:
  agents: 10_000
  learning: {a: 17, sigma: 0.5}
  initial_split: [0.2, 0.8]
run: {steps: 2000, replicates: 32, seed: 1}
