description: Search E-MixNet's γ, η₀, α, confidence threshold, proxy weight and learning rate, and what it assumes of the data
method: emixnet
samples: 27
search: [gamma, eta0, alpha, confidence, proxy_weight, lr, column_scaling, class_shares]
# The recipe's own values come first, and then the same under other assumptions.
start:
  - {alpha: 0.6}
  - {column_scaling: domain, class_shares: estimated}
  - {column_scaling: ranks, class_shares: estimated}
  - {column_scaling: source, class_shares: estimated}
  - {column_scaling: none, class_shares: estimated}
  - {column_scaling: domain}
