"""Canonical analysis, classical tests and stepwise selection."""
