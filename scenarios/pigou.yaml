# Pigou's example. Selfish agents all take the short road and pay 1, while the best split is even
# and costs 3/4. From step 500 the short road has its marginal-cost toll, which brings that about.
description: Pigou's two roads, and the toll that makes selfish routing optimal
game:
  kind: congestion
  demand: 1
  resources:
    short: {polynomial: [0, 1]}
    long: {polynomial: [1]}
population:
  agents: 1000
  learning: {lambda: 3, sigma: 0}
  foregone: observed
events:
  - {step: 500, set: {game.resources.short.toll: 1/2}}
run: {steps: 1000, replicates: 16, seed: 1}
