description: DADA's Appendix B, the time of a step for m = 0 to 8
method: dada
dataset: office31
recipe: paper
tasks: A:W
steps: 60
evaluations: 3
set: {batch_size: 128}
figures: [step_time]
arms:
  - {name: m=0, set: {m: 0}}
  - {name: m=1, set: {m: 1}}
  - {name: m=2, set: {m: 2}}
  - {name: m=3, set: {m: 3}}
  - {name: m=4, set: {m: 4}}
  - {name: m=5, set: {m: 5}}
  - {name: m=6, set: {m: 6}}
  - {name: m=7, set: {m: 7}}
  - {name: m=8, set: {m: 8}}
