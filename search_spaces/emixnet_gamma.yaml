description: Search E-MixNet's margin γ, starting from the paper's three values
method: emixnet
samples: 8
search:
  gamma: {low: 1, high: 16, log: true}
start:
  - {gamma: 2}
  - {gamma: 4}
  - {gamma: 8}
