# Staying out earns 1. Entering earns 1 + 2·(8 - entrants), so the market has room for eight of the
# 20 firms. No firm knows what the others will do, yet entry soon hovers near that capacity.
# With δ < 1 its limit is the kinetic one, in which no firm's own entry lowers what it earns.
description: Market entry by 20 firms, which fill the market without any coordination
game:
  kind: congestion
  demand: agents
  endowment: 25                       # keeps every payoff positive
  resources:
    enter: {polynomial: [-17, 2]}     # a cost is a payoff with its sign turned
    stay_out: {polynomial: [-1]}
population:
  agents: 20
  learning: {lambda: 0.05, eta: 0.9, delta: 0.9, kappa: 1}
run: {steps: 200, replicates: 200, seed: 1}
