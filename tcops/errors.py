"""The failures that tcops explains to its user. Anything else is a bug and keeps its traceback."""


class TcopsError(Exception):
    """A failure whose message names the cause."""

    exit_status = 1


class UsageError(TcopsError):
    """An option or a setting is wrong."""

    exit_status = 2


class InputError(TcopsError):
    """A file, a message or a graph is not what it must be."""


class MissingData(TcopsError):
    """A source does not hold what was asked of it."""


class NotPublished(MissingData):
    """A service is healthy and does not have the data, or not yet."""


class ServiceFailure(TcopsError):
    """A service is failing, so whether it has the data is unknown."""


class PartlyFailing(ServiceFailure):
    """Some mirrors are failing, and the others do not have the data."""


class StoreFailure(TcopsError):
    """The store cannot be read or written."""


class StormListUnavailable(TcopsError):
    """Which storms are active is unknown. This is never a quiet day."""
