description: DADA's Table 3, the comparison on Office-31
dataset: office31
recipe: paper
paper: {name: dada, table: 3}
arms:
  - {name: Source-only, method: source_only}
  - {name: SymNets, method: symnets}
  - {name: MDD, method: mdd}
  - {name: DADA, method: dada}
