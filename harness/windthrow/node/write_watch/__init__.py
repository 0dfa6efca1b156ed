"""Traces writes, to collect evidence of a full disk and to kill a process during a save.

Only system calls are reliable: a library may write from native code, or suppress an error.
"""
