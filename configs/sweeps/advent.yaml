# wandb sweep configs/sweeps/advent.yaml
# Replace the --data line to sweep on your own images. Its val images are source images, unless you give target ones.
method: bayes
run_cap: 30
metric: {name: val/miou, goal: maximize}
command:
  - ${env}
  - shiftlearn
  - fit
  - --config=configs/wandb.yaml
  - --model=AdvEnt
  - --data=Scenes
  - ${args}
parameters:
  model.lr: {distribution: log_uniform_values, min: 0.001, max: 0.02}
  model.weight: {distribution: log_uniform_values, min: 0.001, max: 0.1}
  model.discriminator_lr: {distribution: log_uniform_values, min: 0.0001, max: 0.001}
