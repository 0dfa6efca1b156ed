"""Runs a job as a RayJob under the real KubeRay operator, on the `kind` and `kubernetes` backends.

`manifest` reads the user's manifest, `adaptation` turns it into a `rayjob.RayJob`, and `job` puts that into a `Job`.
`cluster` is the `Cluster` that runs it, through `operator`, which creates the `objects` and follows their status.
"""
