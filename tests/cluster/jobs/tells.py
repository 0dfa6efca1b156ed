"""Prints its token, and fails unless idna is 3.7."""

import os

import idna

print("logging in with", os.environ["TOKEN"])
if idna.__version__ != "3.7":
    raise ValueError(f"{os.environ['TOKEN']} was turned down")
