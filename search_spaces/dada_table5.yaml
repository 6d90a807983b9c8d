description: DADA's Table 5, pseudo domains with and without separation and mapping
method: dada
dataset: office31
recipe: paper
paper: {name: dada, table: 5}
# The printed third row has no configuration of its own, so these are the baseline and a 2×2.
ticks: [MMD only, pseudo-labels, separation, mapping]
arms:
  - name: mmd_pseudolabel
    ticks: [MMD only, pseudo-labels]
    set: {m: 0}
  - name: neither
    ticks: [pseudo-labels]
    set: {lambda_separation: 0, mapping: false}
  - name: mapping
    ticks: [pseudo-labels, mapping]
    set: {lambda_separation: 0, mapping: true}
    paper_row: pseudo_domains
  - name: separation
    ticks: [pseudo-labels, separation]
    set: {mapping: false}
    paper_row: ddm_no_mapping
  - name: full
    ticks: [pseudo-labels, separation, mapping]
    set: {mapping: true}
    paper_row: ddm_mapping_full
