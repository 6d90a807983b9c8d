description: E-MixNet's Table 2, the comparison on ImageCLEF-DA
dataset: imageclef
recipe: paper
paper: {name: emixnet, table: 2}
arms:
  - {name: Source-only, method: source_only, paper_row: ResNet-50}
  - {name: DAN, method: dan}
  - {name: DANN, method: dann}
  - {name: JAN, method: jan}
  - {name: MADA, method: mada}
  - {name: CDAN+E, method: cdan}
  - {name: SymNets, method: symnets}
  - {name: E-MixNet, method: emixnet}
