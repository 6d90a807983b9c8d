description: DADA's Figure 3, the MMD between the pseudo domains and the target over training
method: dada
dataset: digits
recipe: paper
seeds: 3
evaluations: 40
figures: [pseudo_target_mmd]
