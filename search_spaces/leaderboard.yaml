description: Tune every method with the same label-free budget, and rank the winners on fresh seeds
frozen: true
dataset: office31
# The methods as published, with nothing from the tuned recipe. Their own values are the first candidate.
recipe: paper
samples: 6
# As in the papers, every run trains on all of the source.
holdout: false
search: [lr, own]
ranked: true
arms:
  - {name: Source-only, method: source_only, search: [weight_decay]}
  - {name: DAN, method: dan}
  - {name: DANN, method: dann}
  - {name: CDAN+E, method: cdan}
  - {name: SymNets, method: symnets}
  - {name: MDD, method: mdd}
  - {name: JAN, method: jan}
  - {name: RTN, method: rtn}
  - {name: MADA, method: mada}
  - {name: ADDA, method: adda}
  - {name: MCD, method: mcd}
  - {name: SWD, method: swd}
  - {name: MinEnt, method: minent}
  - {name: BNM, method: bnm}
  - {name: AFN, method: afn}
  - {name: GVB-GD, method: gvb}
  - {name: TSA, method: tsa}
  - {name: MCC, method: mcc}
  - {name: E-MixNet, method: emixnet}
  - {name: DADA, method: dada}
