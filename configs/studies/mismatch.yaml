# Does a pool of digits help as more of it becomes foreign? About 20 minutes on two cores.
methods: [PiModel, TemporalEnsembling, FixMatch, UASD, D3SL]
data: ../data/mnist_mismatch.yaml
seeds: 6
settings:
  trainer.max_steps: 600
vary:
  data.mismatch: [0, 0.5, 0.9]
output: runs/mismatch
