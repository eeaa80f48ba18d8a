"""Views of a run: `terminal` for the screen, and `page` for HTML."""

from gatewright.report.page import write_report

__all__ = ["write_report"]
