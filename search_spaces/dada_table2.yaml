description: DADA's Table 2, the comparison on VisDA-2017, class by class
dataset: visda2017
recipe: paper
paper: {name: dada, table: 2}
arms:
  - {name: Source-only, method: source_only, paper_row: ResNet}
  - {name: DAN, method: dan}
  - {name: DANN, method: dann}
  - {name: MinEnt, method: minent}
  - {name: MCD, method: mcd}
  - {name: SWD, method: swd}
  - {name: CDAN+E, method: cdan}
  - {name: AFN, method: afn}
  - {name: BNM, method: bnm}
  - {name: DADA, method: dada}
