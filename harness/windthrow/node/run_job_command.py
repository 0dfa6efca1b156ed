"""The RayJob entrypoint for other job types. Two shells parse an entrypoint, so the command is in a variable."""

import json
import os

if __name__ == "__main__":
    command = json.loads(os.environ.pop("WINDTHROW_JOB_COMMAND"))
    os.execvp(command[0], command)
