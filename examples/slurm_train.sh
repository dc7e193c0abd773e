#!/bin/bash
# Two nodes of four GPUs. Run `e2vid prefetch` once on a node that has a network.
#SBATCH --nodes=2 --ntasks-per-node=4 --gres=gpu:4 --cpus-per-task=10
#SBATCH --time=24:00:00 --signal=SIGUSR1@120

export HF_HUB_OFFLINE=1
srun e2vid fit --config configs/paper.yaml --config configs/gpu.yaml \
    --trainer.num_nodes "$SLURM_NNODES" --trainer.strategy ddp
