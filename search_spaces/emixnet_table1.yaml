description: E-MixNet's Table 1, the comparison on Office-31
dataset: office31
recipe: paper
paper: {name: emixnet, table: 1}
arms:
  - {name: Source-only, method: source_only, paper_row: ResNet-50}
  - {name: DAN, method: dan}
  - {name: RTN, method: rtn}
  - {name: DANN, method: dann}
  - {name: ADDA, method: adda}
  - {name: JAN, method: jan}
  - {name: MADA, method: mada}
  - {name: MCD, method: mcd}
  - {name: CDAN+E, method: cdan}
  - {name: SymNets, method: symnets}
  - {name: MDD, method: mdd}
  - {name: E-MixNet, method: emixnet}
