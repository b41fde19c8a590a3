"""A backtest as one HTML file that opens with no network."""

from plantwatch.evaluation.report.page import write_report
from plantwatch.evaluation.report.record import Record

__all__ = ["Record", "write_report"]
