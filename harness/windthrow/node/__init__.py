"""Code that runs on a node, under the stack's Python (3.8 or later): the agent and the probe."""
