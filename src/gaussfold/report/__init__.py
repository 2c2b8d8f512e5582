"""An analysis as one self-contained HTML file."""

from gaussfold.report.page import write_report

__all__ = ["write_report"]
