"""The clients of the runner: one package for each group of commands, and what they share."""
