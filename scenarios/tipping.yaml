# Two standards, each cheaper the more agents use it. The limit stays with whichever it starts near,
# but 40 agents tip over to the other after 1,922 steps on average: ewasim exact tipping --below 0.5
description: Two conventions, between which a small population tips by chance
game:
  kind: congestion
  demand: 1
  resources:
    old: {polynomial: [1, -1]}
    new: {polynomial: [1, -1]}
population:
  agents: 40
  learning: {lambda: 1.2, eta: 0.5}
  foregone: observed
  initial_split: [0.83, 0.17]         # where the limit rests
run: {engine: counts, steps: 10_000, replicates: 32, seed: 1}
