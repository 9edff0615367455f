# Every segmenter that adapts, from one source model. docs/results.md has the commands.
methods:
  Histograms alone:
    {class: DACS, model.translation.kind: histogram, model.self_training.kind: none, model.ema_decay: null}
  DACS + histograms: {class: DACS, model.translation.kind: histogram, model.statistics: source}
  MIC + histograms:
    class: MIC
    model.translation.kind: histogram
    model.rare_classes: 0.1
    model.self_training.weight: 0.3
  AdvEnt + histograms: {class: AdvEnt, model.translation.kind: histogram, model.statistics: source}
  DACS + Fourier: {class: DACS, model.translation.kind: fourier}
ROWS
data: ../data/day_to_dusk.yaml
seeds: 1
settings:
  model.views: {crop: 96, scale: 0.25, rotate: 0, shift: 0}
  model.dice: 1
  model.lr: 0.003
  model.backbone_rate: 0.1
  model.warm_up: 0
  trainer.max_steps: 300
  trainer.limit_val_batches: 0
output: runs/dusk
