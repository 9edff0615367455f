# Three labelled patients, and 67 in the pool. docs/results.md has the commands.
methods:
  VAT:
  CPS:
  PriorConsensus:
  DACS + histograms: {class: DACS, model.translation.kind: histogram}
  CCT:
  UniMatch:
  DACS:
  MeanTeacher with uncertainty:
    class: MeanTeacher
    model.weight: 3
    model.passes: 2
    model.uncertainty: 0.75
    model.class_drop: true
  TCSM:
  PseudoLabel: {model.weight: 0.3, model.threshold: 0.95}
data: SegmentationData
seeds: 1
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
  trainer.max_steps: 600
output: runs/acdc
