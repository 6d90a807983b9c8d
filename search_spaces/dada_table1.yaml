description: DADA's Table 1, the comparison on Office-Home
dataset: officehome
recipe: paper
paper: {name: dada, table: 1}
arms:
  - {name: Source-only, method: source_only}
  - {name: SymNets, method: symnets}
  - {name: MDD, method: mdd}
  - {name: DADA, method: dada}
