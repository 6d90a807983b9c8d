description: DADA's Table 4, the comparison on digits
dataset: digits
recipe: paper
paper: {name: dada, table: 4}
arms:
  - {name: Source-only, method: source_only}
  - {name: ADDA, method: adda}
  - {name: MCD, method: mcd}
  - {name: DADA, method: dada}
