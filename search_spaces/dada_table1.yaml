description: DADA's Table 1, the comparison on Office-Home
dataset: officehome
recipe: paper
paper: {name: dada, table: 1}
arms:
  - {name: Source-only, method: source_only}
  - {name: JAN, method: jan}
  - {name: SymNets, method: symnets}
  - {name: BNM, method: bnm}
  - {name: MDD, method: mdd}
  - {name: GVB-GD, method: gvb}
  - {name: TSA, method: tsa}
  - {name: DADA, method: dada}
