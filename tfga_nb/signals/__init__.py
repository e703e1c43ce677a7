"""Audio and EEG as arrays: reading, filtering, features and scores."""
