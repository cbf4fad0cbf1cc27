#!/usr/bin/env bash
# One training run on several nodes. The arguments are those of `ssal train`:
#
#   sbatch examples/slurm/train.sbatch --project runs/cifar --preset accurate
#
# Submit it from an environment in which ssal is installed. See docs/clusters.md.
#SBATCH --job-name=ssal-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}
nodes=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
# The port follows from the job's number, so that jobs which share a node do not collide.
rendezvous=${nodes%%$'\n'*}:$((20000 + SLURM_JOB_ID % 10000))

# One torchrun on each node starts a process for each GPU there.
srun --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  torchrun --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="${PROCESSES_PER_NODE:-gpu}" \
  --rdzv-backend=c10d --rdzv-id="$SLURM_JOB_ID" --rdzv-endpoint="$rendezvous" \
  -m ssal_cli train "$@"
