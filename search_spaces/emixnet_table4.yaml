description: E-MixNet's Table 4, four methods with and without the proxy
dataset: officehome
recipe: paper
paper: {name: emixnet, table: 4}
arms:
  - {name: DAN, method: dan, group: DAN}
  - {name: DAN+proxy, method: dan, set: {proxy: true}, against: DAN, group: DAN}
  - {name: DANN, method: dann, group: DANN}
  - {name: DANN+proxy, method: dann, set: {proxy: true}, against: DANN, group: DANN}
  - {name: CDAN+E, method: cdan, group: CDAN+E}
  - {name: CDAN+E+proxy, method: cdan, set: {proxy: true}, against: CDAN+E, group: CDAN+E}
  - {name: SymNets, method: symnets, group: SymNets}
  - {name: SymNets+proxy, method: symnets, set: {proxy: true}, against: SymNets, group: SymNets}
