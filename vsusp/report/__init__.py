"""A self-contained HTML report for lay readers, with its tables as CSV and JSON."""

from vsusp.report.analysis import Analysis
from vsusp.report.tables import csv_text
from vsusp.report.writing import write_report, write_tables

__all__ = ["Analysis", "csv_text", "write_report", "write_tables"]
