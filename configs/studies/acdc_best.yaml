# Four from acdc.yaml, for longer and on three splits. docs/results.md has the commands.
methods: [VAT, CPS, PriorConsensus, TCSM]
data: SegmentationData
seeds: 3
settings:
  data.group: patient[0-9]+
  data.labelled_groups: 3
  data.image_size: 64
  data.batch_size: 4
  model.network: attention-unet/resnet18.a1_in1k
  model.network_args: {stages: 4}
  model.dice: 1
  model.lr: 0.004
  model.backbone_rate: 0.3
  trainer.max_steps: 800
output: runs/acdc_best
