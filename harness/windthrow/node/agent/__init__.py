"""The agent: a node's first process, and the harness's only interface to the node."""
