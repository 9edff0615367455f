# Three labelled patients, and 67 in the pool. Give --data.labelled ACDC/train, and ACDC/val as
# --data.test: this list only makes a shortlist.
methods:
  Supervised, strong views: {class: Supervised, model.view: strong}
  UniMatch:
  DACS:
  FixMatch:
  CPS:
  MIC:
  MeanTeacher: {model.weight: 3}
  MeanTeacher with uncertainty:
    {class: MeanTeacher, model.weight: 3, model.passes: 4, model.uncertainty: 0.75, model.class_drop: true}
  CCT:
  PriorConsensus:
  TCSM:
  PseudoLabel: {model.weight: 1}
  PiModel: {model.weight: 3}
  VAT:
data: SegmentationData
seeds: 1
settings:
  data.group: patient[0-9]+
  data.labelled_groups: 3
  data.image_size: 96
  data.batch_size: 4
  model.dice: 1
  trainer.max_steps: 500
output: runs/acdc
