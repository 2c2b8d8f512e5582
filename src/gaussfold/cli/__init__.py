"""The command line: arguments in, text or JSON out."""

from gaussfold.cli.app import main

__all__ = ["main"]
