#!/usr/bin/env bash
# One comparison as a job array, a GPU for each task. The arguments are those of `ssal compare`:
#
#   sbatch --array=0-5 examples/slurm/compare.sbatch cifar100 --out runs/grid --ssl fixmatch,freematch
#
# Submit it from an environment in which ssal is installed. See docs/clusters.md.
#SBATCH --job-name=ssal-compare
#SBATCH --array=0-5
#SBATCH --ntasks=1
#SBATCH --gpus=1
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@60
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}
if ((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 != SLURM_ARRAY_TASK_COUNT)); then
  echo "Use an array without gaps, such as --array=0-5, or some runs would be left out." >&2
  exit 2
fi

# Through srun, because Slurm sends the early SIGTERM to job steps and not to this script.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  ssal compare "$@" --shard "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$SLURM_ARRAY_TASK_COUNT"
