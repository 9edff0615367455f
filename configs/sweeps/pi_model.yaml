# wandb sweep configs/sweeps/pi_model.yaml
# Replace the --data line to sweep on your own images.
method: bayes
run_cap: 30
metric: {name: val/accuracy, goal: maximize}
command:
  - ${env}
  - shiftlearn
  - fit
  - --config=configs/wandb.yaml
  - --model=PiModel
  - --data=Digits
  - ${args}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.weight: {distribution: log_uniform_values, min: 3, max: 100}
