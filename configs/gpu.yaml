# Goes after another config: e2vid fit --config configs/paper.yaml --config configs/gpu.yaml
data:
  workers: 8
trainer:
  accelerator: gpu
  devices: -1
  precision: bf16-mixed  # the state and the integration stay in float32
