# The game of Wijayaratna, Dixit, Denant-Boemont and Waller, PLOS ONE 12(9): e0184191 (2017).
# With n1, n2 and n3 of the 12 on the routes, they cost 10 + n1 + n2, 13 + n2 and 10 + n2 + n3, and
# an incident adds 19 to the second. The endowment and `learning` are not the experiment's.
game:
  kind: congestion
  demand: agents
  endowment: 30
  resources:
    first: {polynomial: [0, 1]}
    last: {polynomial: [0, 1]}
    north: {polynomial: [10]}
    south: {polynomial: [10]}
    link: {polynomial: [1], shock: {add: 19, probability: 0.2}}
  strategies:
    route1: [first, north]
    route2: [first, link, last]
    route3: [south, last]
population:
  agents: 12
  learning: {lambda: 0.1, eta: 0.9, delta: 0.5, kappa: 1}
run: {steps: 20, replicates: 12, seed: 1}
