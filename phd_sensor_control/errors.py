"""Failures that the command line reports in one line, with no traceback."""


class RecordingError(ValueError):
    """A recording that cannot be used. The message names the file, the line and the cause."""


class OutputError(ValueError):
    """An output folder that cannot be used."""


class WorkerError(RuntimeError):
    """An experiment's runs cannot be started, or cannot go on."""
