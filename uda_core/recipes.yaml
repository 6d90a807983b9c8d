# Training defaults. A run starts from its method's published values, which are those for fine-tuning on
# Office-31. Then each rule whose `when` matches is applied, in order. docs/methods.md and docs/baselines.md give the reasons.

# Printed values that depend on the dataset.
- when: {dataset: [officehome], method: [mdd, emixnet]}
  set: {gamma: 2}
- when: {dataset: [imageclef], method: [mdd, emixnet]}
  set: {gamma: 8}
- when: {dataset: [officehome], method: [dann, cdan]}
  set: {steps: 30000, lr_decay: 30}
- when: {dataset: [officehome], method: [dada]}
  set: {steps: 5550, lr_decay: 5.55}
- when: {dataset: [visda2017], method: [dada]}
  set: {steps: 190500, lr_decay: 190.5}
- when: {dataset: [officehome], method: [mcd]}
  set: {discrepancy_weight: 0.46}
- when: {dataset: [visda2017], method: [mcd]}
  set: {discrepancy_weight: 0.083}
- when: {dataset: [digits, digits-mini], method: [mcd]}
  set: {discrepancy_weight: 0.03, balance_weight: 0.03}
# SWD has no public values for images. It takes ten times MCD's weight, as its distance is a tenth.
- when: {dataset: [officehome], method: [swd]}
  set: {discrepancy_weight: 4.6}
- when: {dataset: [visda2017], method: [swd]}
  set: {discrepancy_weight: 0.83}
- when: {dataset: [digits, digits-mini], method: [swd]}
  set: {discrepancy_weight: 0.3, balance_weight: 0.03}
- when: {dataset: [officehome], method: [mcc]}
  set: {steps: 30000, lr_decay: 30, bottleneck: 2048}
- when: {dataset: [officehome, visda2017], method: [afn]}
  set: {entropy_weight: 0}
- when: {dataset: [visda2017], method: [afn]}
  set: {norm_step: 0.3}
- when: {dataset: [visda2017], method: [gvb]}
  set: {steps: 15000, lr_decay: 15, lr: 0.003}
- when: {dataset: [visda2017]}
  set: {crop: center}
- when: {dataset: [digits, digits-mini]}
  set: {crop: none, batch_size: 32}

# No paper trains on a frozen backbone or describes its digit nets. Both recipes use what works.
- when: {mode: [frozen, table, scratch]}
  set: {lr: 0.01, lr_decay: 10, weight_decay: 0.0005}
- when: {mode: [frozen, table, scratch], method: [mdd, emixnet]}
  set: {bottleneck: 256, head_width: 256, small_head_weights: false}
- when: {mode: [frozen, table, scratch], method: [dann, cdan, adda, gvb]}
  set: {discriminator_width: 256}
- when: {mode: [frozen, table], method: [symnets, mcd, swd, minent, bnm, gvb]}
  set: {bottleneck: 256}
- when: {mode: [frozen, table, scratch], method: [rtn, afn, mcc]}
  set: {bottleneck: 256}
- when: {mode: [frozen, table, scratch], method: [mcd, swd]}
  set: {head_width: 256}
# One for each class, so narrower. At their published weights they stay at chance in a short run.
- when: {mode: [frozen, table, scratch], method: [mada]}
  set: {discriminator_width: 64, domain_weight: 1, reversal: 1}
# A short run needs a larger share for the source, and the rate here is ten times the published one.
- when: {mode: [frozen, table, scratch], method: [adda]}
  set: {source_share: 0.5, reversal: 0.2}
- when: {mode: [frozen, table]}
  set: {steps: 1000}
- when: {mode: [table]}
  set: {column_scaling: source, backbone_lr_ratio: 1}
- when: {mode: [scratch]}
  set: {steps: 3000, crop: none, lr: 0.02, backbone_lr_ratio: 1}
- when: {mode: [scratch], method: [source_only]}
  set: {lr: 0.03}
- when: {mode: [scratch], method: [dada]}
  set: {lr: 0.01, bottleneck: 0}
- when: {mode: [scratch], dataset: [digits-mini]}
  set: {steps: 800}
- when: {mode: [scratch], dataset: [digits], method: [dada], recipe: [paper]}
  set: {steps: 150000}

# Departures of the tuned recipe.
- when: {recipe: [tuned], mode: [scratch]}
  set: {crop: jitter, warp: 0.5}
- when: {recipe: [tuned], method: [mdd, emixnet], mode: [scratch]}
  set: {eta0: 0.3}
- when: {recipe: [tuned], method: [source_only], mode: [finetune]}
  set: {lr: 0.01, lr_decay: 10}
- when: {recipe: [tuned], method: [mdd, emixnet], mode: [finetune]}
  set: {lr: 0.02, backbone_lr_ratio: 0.05, bottleneck: 256, head_width: 256, small_head_weights: false}
- when: {recipe: [tuned], method: [dada]}
  set: {supervised_reduction: mean, separation_reduction: mean, lambda_consistency: 0.001}

# What search_spaces/tuning_digits.yaml fixes, and then its winners, unrounded so that runs repeat exactly.
- when: {recipe: [tuned], mode: [scratch], dataset: [digits]}
  set: {steps: 4000, warp: 1, averaging: 0.2, second_view_weight: 1}
- when: {recipe: [tuned], mode: [scratch], dataset: [digits], method: [mdd, emixnet]}
  set: {bottleneck: 0, lr: 0.011233058884013582, gamma: 2.360894806721399, eta0: 0.1798809711552138}
- when: {recipe: [tuned], mode: [scratch], dataset: [digits], method: [dada]}
  set: {lr: 0.010772175824759351, lambda_target: 0.35978479497852806, beta: 1.2087996027767027}

# The baseline never learns from the target.
- when: {method: [source_only]}
  set: {second_view_weight: 0}
