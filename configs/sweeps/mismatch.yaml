# wandb sweep configs/sweeps/mismatch.yaml
# Every method at every mismatch. `shiftlearn compare` runs such a grid with paired statistics.
method: grid
metric: {name: val/accuracy, goal: maximize}
command:
  - ${env}
  - shiftlearn
  - fit
  - --config=configs/wandb.yaml
  - --data=Digits
  - --data.pool_size=500
  - ${args}
parameters:
  model: {values: [Supervised, PiModel, TemporalEnsembling, FixMatch, UASD, D3SL]}
  data.mismatch: {values: [0, 0.5, 0.9]}
  data.split_seed: {values: [0, 1, 2]}
