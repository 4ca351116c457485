#!/bin/bash
# One training run on several machines: sbatch examples/train_slurm.sh configs/mmd-classic.toml --out runs/big
# To go on after the time limit, submit it again with --resume. The first machine must see that folder.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
set -euo pipefail

first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
port=$((20000 + SLURM_JOB_ID % 10000))

# One worker for each core. Each machine learns its own rank only once srun has started it.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" bash -c 'exec torchrun --node-rank "$SLURM_NODEID" "$@"' - \
    --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "$SLURM_CPUS_PER_TASK" \
    --master-addr "$first" --master-port "$port" \
    -m gofish_app train "$@"
