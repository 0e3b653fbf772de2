"""Failures that a user can act on. Each message is one line that names the cause."""


class OddflowError(Exception):
    """The job cannot be done with this input or on this system."""


class UsageError(OddflowError):
    """The options or settings are wrong."""


def install_hint(extra: str) -> str:
    """The project is not on PyPI, where its name could bring a stranger's package."""
    return f"in a clone of oddflow, run: pip install '.[{extra}]'"
