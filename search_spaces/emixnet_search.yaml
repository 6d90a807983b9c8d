description: Search E-MixNet's γ, η₀, α, confidence threshold, proxy weight and learning rate
method: emixnet
samples: 32
search: [gamma, eta0, alpha, confidence, proxy_weight, lr]
# The recipe's own values are the first candidate.
start:
  - {alpha: 0.6}
