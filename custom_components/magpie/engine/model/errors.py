"""What can go wrong at the engine's ports."""

from .outcomes import Cause


class RefusalError(Exception):
    """A request from the user that cannot be met. `key` names its translated message."""

    def __init__(self, key: str, **placeholders: str) -> None:
        super().__init__(key, placeholders)
        self.key = key
        self.placeholders = placeholders


class VenueError(Exception):
    """The venue gave no usable reply. An order sent with this request may or may not exist."""

    @property
    def bad_key(self) -> bool:
        """Whether the key was turned down, so that asking again is of no use."""
        return isinstance(self, VenueRefusalError) and self.cause is Cause.VENUE_BAD_KEY


class VenueRefusalError(VenueError):
    """The venue said no, so the request certainly had no effect."""

    def __init__(self, message: str, cause: Cause = Cause.VENUE_REFUSED) -> None:
        super().__init__(message)
        self.cause = cause


class JournalError(Exception):
    """The journal cannot be read or written. `kind` names the problem that the user sees."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind
