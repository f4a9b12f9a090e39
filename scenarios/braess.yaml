# Braess's (1968) paradox, with his costs and six units of demand. Each trip costs 83 until a
# shortcut opens, and 92 once agents have learnt to use it.
description: Braess's paradox, with the shortcut opening midway
game:
  kind: congestion
  demand: 6
  resources:
    north_in: {polynomial: [0, 10]}
    north_out: {polynomial: [50, 1]}
    south_in: {polynomial: [50, 1]}
    south_out: {polynomial: [0, 10]}
    shortcut: {polynomial: [10, 1], closed: true}
  strategies:
    north: [north_in, north_out]
    south: [south_in, south_out]
    across: [north_in, shortcut, south_out]
population:
  agents: 6000
  learning: {lambda: 0.02, sigma: 0.01}
events:
  - {step: 200, set: {game.resources.shortcut.closed: false}}
run: {steps: 400, replicates: 16, seed: 1}
