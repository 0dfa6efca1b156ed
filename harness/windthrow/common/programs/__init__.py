"""The external programs that windthrow runs, and their installation."""
