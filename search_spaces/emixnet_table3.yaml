description: E-MixNet's Table 3, the comparison on Office-Home
dataset: officehome
recipe: paper
paper: {name: emixnet, table: 3}
arms:
  - {name: Source-only, method: source_only, paper_row: ResNet-50}
  - {name: DAN, method: dan}
  - {name: DANN, method: dann}
  - {name: JAN, method: jan}
  - {name: CDAN+E, method: cdan}
  - {name: SymNets, method: symnets}
  - {name: MDD, method: mdd}
  - {name: E-MixNet, method: emixnet}
