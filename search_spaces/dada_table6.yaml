description: DADA's Table 6, the number of pseudo domains
method: dada
dataset: office31
recipe: paper
paper: {name: dada, table: 6}
arms:
  - {name: m=1, set: {m: 1}}
  - {name: m=2, set: {m: 2}}
  - {name: m=3, set: {m: 3}}
  - {name: m=4, set: {m: 4}}
  - {name: m=5, set: {m: 5}}
  - {name: m=6, set: {m: 6}}
  - {name: m=7, set: {m: 7}}
