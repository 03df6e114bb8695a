"""The exceptions of shapedb. A failure of the operating system is a plain `OSError`."""


class Error(Exception):
    """The base class of every shapedb exception."""


class InvalidError(Error, ValueError):
    """An argument is invalid or exceeds a limit. Nothing was changed."""


class NotFoundError(Error, KeyError):
    """No model, region or channel has this name."""

    __str__ = Error.__str__


class UnreadableError(Error, ValueError):
    """An input file cannot be used."""


class NoDatabaseError(Error, FileNotFoundError):
    """There is no database at the path."""


class OccupiedError(Error, FileExistsError):
    """A new database needs a directory that is new or empty."""


class NewerFormatError(Error):
    """The database was written by a later release."""


class DamagedError(Error):
    """A file of the database is corrupted."""


class BusyError(Error, TimeoutError):
    """The timeout expired while another writer held the database lock."""


class ReplacedError(Error):
    """The database was moved, deleted or replaced during a write, which was not committed."""


class ForkedError(Error, RuntimeError):
    """A forked child process tried to write through a handle or transaction of its parent."""


class DeviceError(Error, RuntimeError):
    """The GPU is unavailable or has failed."""


class CodebookMismatchError(Error, ValueError):
    """Codes, a sum or a shard come from another codebook."""


class ClosedError(Error, ValueError):
    """A database, archive or transaction was used after it had been closed."""


class OutdatedArchiveWarning(UserWarning):
    """Some models lack data that `Archive.upgrade` adds, so a search is slower or less accurate."""
