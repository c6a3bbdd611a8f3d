"""Plans collectives and training steps: a program for each rank."""
