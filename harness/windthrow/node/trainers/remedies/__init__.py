"""The code of the audit's remedies. The audit prints these files, and the tests and the catalogue run them.

Users paste them into their jobs, which constrains each file:

- It runs on Python 3.8, and imports only the job's own libraries and its siblings. The audit inlines the siblings.
- It has no `from __future__` import, and its top-level names are unlikely to collide with a job's.
- It has no module-level state: cloudpickle copies a script's globals for each task.
"""
