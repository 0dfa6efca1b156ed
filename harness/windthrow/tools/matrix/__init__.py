"""The regression matrix: runs every cell as a pytest test, and compares it with a baseline."""
