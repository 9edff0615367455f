# wandb sweep configs/sweeps/cycada.yaml
# Replace the --data line to sweep on your own images. Its val images are source images, unless you give target ones.
method: bayes
run_cap: 30
metric: {name: val/miou, goal: maximize}
command:
  - ${env}
  - shiftlearn
  - fit
  - --config=configs/wandb.yaml
  - --model=CyCADA
  - --data=Scenes
  - ${args}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.cycle_weight: {distribution: log_uniform_values, min: 0.5, max: 10}
  model.feature_weight: {distribution: log_uniform_values, min: 0.01, max: 1}
