"""History files, as historians and spreadsheets export them, to readings in time order."""

from plantwatch.ingest.history.reader import History, Labels, from_frame, from_readings, read_history
from plantwatch.ingest.history.settings import HistorySettings

__all__ = ["History", "HistorySettings", "Labels", "from_frame", "from_readings", "read_history"]
