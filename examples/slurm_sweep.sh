#!/bin/bash
# One task for each job that `e2vid sweep sweeps/noise.yaml --list` prints.
# Afterwards `e2vid sweep sweeps/noise.yaml` gathers the table.
#SBATCH --array=0-11 --cpus-per-task=2 --time=01:00:00

e2vid sweep sweeps/noise.yaml --job "$SLURM_ARRAY_TASK_ID"
