"""What each model needs of the fit loop: batches, losses and plans."""
