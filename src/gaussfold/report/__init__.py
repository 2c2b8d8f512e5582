"""An analysis as one self-contained HTML file."""

from gaussfold.report.page import render_report, write_report

__all__ = ["render_report", "write_report"]
