#!/bin/bash
set -e
ray start --head
ray job submit --address http://localhost:8265 --working-dir . "$@" -- python one_machine_ray.py
ray stop
