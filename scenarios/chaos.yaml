# With full memory the limit is chaotic (Lyapunov exponent 0.31). The population follows its path
# for a few steps only, yet visits the same shares as often, and averages to the equilibrium b.
description: Chaos under full memory, where only distributions can be compared
game: {kind: two_route, b: 0.35}
population:
  agents: 10_000
  learning: {a: 17, sigma: 0}
  foregone: observed                  # as a traffic report gives costs; see lock-in for the default
  initial_split: [0.2, 0.8]
run: {steps: 2000, replicates: 32, seed: 1}
