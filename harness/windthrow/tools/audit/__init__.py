"""`windthrow audit`: profiles a job, tests it under each threat, and recommends remedies."""
