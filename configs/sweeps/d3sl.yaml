# wandb sweep configs/sweeps/d3sl.yaml
# Replace the --data line to sweep on your own images.
method: bayes
run_cap: 30
metric: {name: val/accuracy, goal: maximize}
command:
  - ${env}
  - shiftlearn
  - fit
  - --config=configs/wandb.yaml
  - --model=D3SL
  - --data=Digits
  - ${args}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.weight: {distribution: log_uniform_values, min: 2, max: 50}
  model.meta_lr: {distribution: log_uniform_values, min: 0.0001, max: 0.01}
