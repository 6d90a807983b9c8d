description: E-MixNet's Table 4, four methods with and without the proxy
dataset: officehome
recipe: paper
paper: {name: emixnet, table: 4}
arms:
  - {name: DAN, method: dan}
  - {name: DAN+proxy, method: dan, set: {proxy: true}, against: DAN}
  - {name: DANN, method: dann}
  - {name: DANN+proxy, method: dann, set: {proxy: true}, against: DANN}
  - {name: CDAN+E, method: cdan}
  - {name: CDAN+E+proxy, method: cdan, set: {proxy: true}, against: CDAN+E}
  - {name: SymNets, method: symnets}
  - {name: SymNets+proxy, method: symnets, set: {proxy: true}, against: SymNets}
