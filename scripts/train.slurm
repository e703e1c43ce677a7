#!/bin/bash
# Table I on two machines with four GPUs each:  sbatch scripts/train.slurm PREPARED OUT
# OUT must be on a disk that all machines share. A job that runs out of time goes on when it is submitted again.
#SBATCH --job-name=tfga
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=4
#SBATCH --time=24:00:00

srun tfga reproduce table1 --data "$1" --out "$2" --nodes "$SLURM_NNODES" --devices "$SLURM_NTASKS_PER_NODE"
