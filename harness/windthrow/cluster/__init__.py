"""A running cluster: nodes from any backend, each controlled through its agent, and an engine on them."""
