"""Code that the `local` backend runs inside its namespaces. It imports little, because every run starts it."""
