# At a = 31 the limit has stable cycles of periods 3 and 4, yet a few hundred agents are chaotic.
# Drawn by analysis/finite_noisy_chaos.py.
description: Sampling noise makes chaos out of stable cycles, and can weaken chaos too
game: {kind: two_route, b: 0.35}
population:
  agents: 100
  learning: {a: 31, sigma: 0.25}
  foregone: observed                  # so that the agents stay alike, and have an exact law
  initial_split: [0.2, 0.8]
run: {engine: counts, steps: 100_000, burn_in: 20_000, replicates: 16, seed: 1}
record: {trace: false}
sweep:
  population.learning.a: [17, 31, 23]
  population.agents: [3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000]
