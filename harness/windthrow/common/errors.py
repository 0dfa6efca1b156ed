"""The root of the harness's exceptions, and the two that the API raises. None is a verdict on the code under test."""


class WindthrowError(Exception):
    """The base class of every exception that the harness defines."""


class InputError(WindthrowError):
    """A scenario, an argument or a record is invalid. Raised before any node starts; the exit status is 2."""


class HarnessError(WindthrowError):
    """The harness or the machine failed. A run in which this is raised has the verdict `error`."""
