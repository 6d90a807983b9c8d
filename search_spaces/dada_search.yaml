description: Search DADA's m, its five λ weights, β and the learning rate
method: dada
samples: 32
search:
  - m
  - lambda_target
  - lambda_discrepancy
  - lambda_consistency
  - lambda_separation
  - lambda_estimator
  - beta
  - lr
# The recipe's own values are the first candidate.
start:
  - {m: 4}
