# The shortlist from dusk.yaml, for longer and with three seeds. docs/results.md has the commands.
methods:
  Histograms alone:
    {class: DACS, model.translation.kind: histogram, model.self_training.kind: none, model.ema_decay: null}
  DACS + histograms: {class: DACS, model.translation.kind: histogram, model.statistics: source}
  MIC + histograms:
    class: MIC
    model.translation.kind: histogram
    model.rare_classes: 0.1
    model.self_training.weight: 0.3
data: ../data/day_to_dusk.yaml
seeds: 3
settings:
  model.views: {crop: 96, scale: 0.25, rotate: 0, shift: 0}
  model.dice: 1
  model.lr: 0.003
  model.backbone_rate: 0.1
  model.warm_up: 0.3
  trainer.max_steps: 500
  trainer.limit_val_batches: 0
output: runs/dusk_best
