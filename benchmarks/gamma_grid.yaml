description: A full grid of E-MixNet's margin γ, against which a search's answer is checked
method: emixnet
holdout: true
seeds: 5
grid: {gamma: [1, 1.4, 2, 2.8, 4, 5.7, 8, 16]}
