"""What the notebooks use to show things and to check exercises."""
