description: The best model that we can find for your data, combined from a varied pool
combine: true
frozen: true
backbones: [vit_small_patch14_dinov2.lvd142m, vit_base_patch32_clip_quickgelu_224.openai]
encoders: [sentence-transformers/all-MiniLM-L6-v2, intfloat/e5-small-v2]
steps: 500
seeds: 1
evaluations: 1
method: source_only
# Nobody knows whether the target's columns or its class shares have moved, so the arms differ in what they assume.
arms:
  - {name: source-only}
  - {name: linear + shares, set: {column_scaling: source, class_shares: estimated}}
  - {name: linear unscaled + shares, set: {column_scaling: none, class_shares: estimated}}
  - {name: linear by domain, set: {column_scaling: domain}}
  - {name: linear by domain + shares, set: {column_scaling: domain, class_shares: estimated}}
  - {name: linear on ranks + shares, set: {column_scaling: ranks, class_shares: estimated}}
  - name: clusters + names
    set: {column_scaling: source, cluster_weight: 1, class_names_weight: 1}
  - name: clusters + shares
    set: {column_scaling: source, class_shares: estimated, cluster_weight: 2}
  - name: clusters by domain + shares
    set: {column_scaling: domain, class_shares: estimated, cluster_weight: 2}
  - name: clusters on ranks + shares
    set: {column_scaling: ranks, class_shares: estimated, cluster_weight: 2}
  - name: second view + shares
    set: {column_scaling: source, class_shares: estimated, second_view_weight: 1, bottleneck: 256}
  - name: second view by domain + shares
    set: {column_scaling: domain, class_shares: estimated, second_view_weight: 1, bottleneck: 256}
  - {name: MCC + shares, method: mcc, set: {column_scaling: source, class_shares: estimated}}
  - name: MCC unscaled + shares + names
    method: mcc
    set: {column_scaling: none, class_shares: estimated, class_names_weight: 1}
  - {name: MCC by domain + shares, method: mcc, set: {column_scaling: domain, class_shares: estimated}}
  - {name: MCC on ranks, method: mcc, set: {column_scaling: ranks}}
  - {name: MCC on ranks + shares, method: mcc, set: {column_scaling: ranks, class_shares: estimated}}
  - {name: E-MixNet, method: emixnet}
