description: Cluster labels on frozen Office-31, tuned without target labels, alone and with each paper's method
dataset: office31
frozen: true
recipe: paper
samples: 12
score: geometry
reduction: 6
# That score needs no validation rows.
holdout: false
search: [lr, cluster_weight]
# Every arm's first candidate.
start:
  - {cluster_weight: 1}
arms:
  - {name: clusters alone, method: source_only}
  - {name: E-MixNet, method: emixnet, search: [gamma, eta0]}
  - name: DADA
    method: dada
    set: {supervised_reduction: mean, separation_reduction: mean, lambda_consistency: 0.001}
    search: [lambda_target, beta]
