description: The label-free search behind the tuned recipe for digit nets
dataset: digits
tasks: M:U,U:M
recipe: paper
steps: 4000
samples: 6
score: geometry
reduction: 6
# That score needs no validation rows.
holdout: false
set: {crop: jitter, averaging: 0.2, bottleneck: 0, second_view_weight: 1}
search:
  lr: {low: 0.01, high: 0.04, log: true}
start:
  - {lr: 0.02, gamma: 2}
arms:
  - name: E-MixNet
    method: emixnet
    search:
      gamma: {low: 1, high: 4, log: true}
      eta0: {low: 0.05, high: 0.5, log: true}
  - name: DADA
    method: dada
    set: {supervised_reduction: mean, separation_reduction: mean, lambda_consistency: 0.001}
    search:
      lambda_target: {low: 0.2, high: 1, log: true}
      beta: {low: 0.5, high: 2}
