"""What is known: the basis, the enrolled people, how faces are matched to them, and where all that is kept."""
