description: E-MixNet's Figure 1, the true combined risk and the accuracy over training
method: emixnet
dataset: imageclef
recipe: paper
tasks: C:P
evaluations: 12
figures: [combined_risk]
# The proxy's pool has source rows (s) and confident target rows (t), mixed by mixup (m) or e-mixup (e).
ticks: [s, t, m, e]
arms:
  - name: no_proxy
    set: {proxy: false}
  - name: confident_target
    ticks: [t]
    set: {proxy_pool: target, proxy_mix: none}
  - name: target_mixup
    ticks: [t, m]
    set: {proxy_pool: target, proxy_mix: mixup}
  - name: source_target_emixup
    ticks: [s, t, e]
    set: {proxy_pool: joint, proxy_mix: emixup}
