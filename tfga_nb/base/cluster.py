"""How many processes a run has, and who starts them."""

import os
from collections.abc import Mapping
from typing import Any

import torch
from lightning.fabric.plugins.environments.cluster_environment import ClusterEnvironment
from lightning.fabric.plugins.environments.lightning import LightningEnvironment

from tfga_nb.base.hardware import best_device


def processes(trainer: Mapping[str, Any]) -> int:
    """How many processes these keywords of the `Trainer` ask for."""
    devices = trainer.get("devices", 1)
    if devices in ("auto", -1, "-1"):
        devices = torch.cuda.device_count() if training_device(trainer).type == "cuda" else 1
    elif isinstance(devices, str):
        devices = [number for number in devices.split(",") if number] if "," in devices else int(devices)
    return (devices if isinstance(devices, int) else len(devices)) * trainer.get("num_nodes", 1)


def training_device(trainer: Mapping[str, Any]) -> torch.device:
    return torch.device("cpu") if trainer.get("accelerator") == "cpu" else best_device()


def cluster_plugins(trainer: Mapping[str, Any]) -> list[ClusterEnvironment]:
    """Lightning takes each task of a SLURM job for a process of the run. That holds only if `srun` started them."""
    wanted, started = processes(trainer), int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    if "SLURM_NTASKS" not in os.environ or (wanted > 1 and (started == wanted or "TORCHELASTIC_RUN_ID" in os.environ)):
        return []
    if wanted > 1 and (started > 1 or trainer.get("num_nodes", 1) > 1):
        raise ValueError(f"The run has {wanted} processes, but srun started {started}; start one task for each device.")
    return [LightningEnvironment()]
