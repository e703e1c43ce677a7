"""The networks that take a mixture apart: TFGA-Net, its baselines and the two-output separator."""
