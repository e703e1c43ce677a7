"""Scores with their controls and intervals."""
