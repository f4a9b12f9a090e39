# Three ways across town. `old` and `link` share a bridge. Commuters remember well; visitors differ
# from one another, and do not know the link road.
description: Two groups with their own parameters and strategies, on overlapping routes
game:
  kind: congestion
  demand: 1
  resources:
    bridge: {bpr: {free_flow_time: 1, capacity: 0.5, b: 0.15, power: 4}}
    centre: {polynomial: [0.2, 1]}                # 0.2 + load
    link: {table: {0: 0.4, 0.3: 0.5, 1: 1.5}}     # load: cost, linear in between
    ring: {polynomial: [1.4, 0.5]}
  strategies:
    old: [bridge, centre]
    link: [bridge, link]
    ring: [ring]
population:
  agents: 5000
  learning: {lambda: 2, eta: 0.9}
  groups:                             # a group inherits what it does not set
    - {name: commuters, share: 0.7}
    - name: visitors
      share: rest
      strategies: [old, ring]
      learning: {lambda: {lognormal: [0, 0.4]}, eta: {uniform: [0.2, 0.6]}}
run: {steps: 1000, replicates: 32, seed: 1}
record: {agents: 20}                  # a panel of 20 agents, for estimation
