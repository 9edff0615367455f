# CIFAR-10's six animals with 2,400 labels, and a pool that is half vehicles.
methods: [MeanTeacher, MixMatch, FixMatch, UASD, OpenMatch, IOMatch]
data: ../data/cifar10_ratio.yaml
seeds: 1
control: false
settings:
  data.mismatch: 0.5
  model.network_args: {width: 32}
  model.views.rotate: 0
  model.views.scale: 0
  trainer.max_steps: 1000
output: runs/animals
