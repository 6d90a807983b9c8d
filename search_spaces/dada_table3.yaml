description: DADA's Table 3, the comparison on Office-31
dataset: office31
recipe: paper
paper: {name: dada, table: 3}
arms:
  - {name: Source-only, method: source_only}
  - {name: ADDA, method: adda}
  - {name: JAN, method: jan}
  - {name: MCD, method: mcd}
  - {name: BNM, method: bnm}
  - {name: SymNets, method: symnets}
  - {name: MDD, method: mdd}
  - {name: GVB-GD, method: gvb}
  - {name: DADA, method: dada}
