# A small town in TNTP files. Each origin-destination pair has its own paths, and the two groups cut
# across the pairs. A street closes at step 300. `ewasim equilibrium grid` gives the λ at which
# learning would turn unstable.
description: A grid of streets from TNTP files, with a closure
game:
  kind: network
  net: grid_net.tntp
  trips: grid_trips.tntp
  nodes: grid_node.tntp               # only for maps
  paths: 3
population:
  agents: 20_000
  learning: {lambda: 0.015, sigma: 0.005}
  groups:
    - {name: regulars, share: 0.8}
    - {name: visitors, share: rest, learning: {sigma: 0.1}}
events:
  - {step: 300, set: {game.resources.6-7.closed: true}}
run: {steps: 600, replicates: 4, seed: 1}
