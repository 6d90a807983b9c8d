description: Search DADA's m, its five λ weights, β and the learning rate, and what it assumes of the data
method: dada
samples: 27
search:
  - m
  - lambda_target
  - lambda_discrepancy
  - lambda_consistency
  - lambda_separation
  - lambda_estimator
  - beta
  - lr
  - column_scaling
  - class_shares
# The recipe's own values come first, and then the same under other assumptions.
start:
  - {m: 4}
  - {column_scaling: domain, class_shares: estimated}
  - {column_scaling: ranks, class_shares: estimated}
  - {column_scaling: source, class_shares: estimated}
  - {column_scaling: none, class_shares: estimated}
  - {column_scaling: domain}
