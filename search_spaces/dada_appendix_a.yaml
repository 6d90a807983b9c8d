description: DADA's Appendix A, pictures of the pseudo domains beside those of plain source features
method: dada
dataset: digits
tasks: M:U
recipe: paper
steps: 3000
figures: [pseudo_domain_pictures]
