# wandb sweep configs/sweeps/uasd.yaml
# Replace the --data line to sweep on your own images.
method: bayes
run_cap: 30
metric: {name: val/accuracy, goal: maximize}
command:
  - ${env}
  - shiftlearn
  - fit
  - --config=configs/wandb.yaml
  - --model=UASD
  - --data=Digits
  - ${args}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.weight: {distribution: log_uniform_values, min: 0.5, max: 10}
  model.warm_up: {values: [0.1, 0.2, 0.3]}
