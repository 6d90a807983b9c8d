description: E-MixNet's Figure 3, on γ, the proxy's loss and the A-distance
method: emixnet
dataset: office31
recipe: paper
tasks: A:W
evaluations: 20
figures: [a_distance]
reference: gamma=4
arms:
  - {name: Source-only, method: source_only}
  - {name: MDD, method: mdd, set: {gamma: 4}}
  - {name: gamma=2, set: {gamma: 2}}
  - {name: gamma=4, set: {gamma: 4}}
  - {name: gamma=8, set: {gamma: 8}}
  - {name: cross-entropy proxy, set: {gamma: 4, proxy_loss: cross_entropy}}
