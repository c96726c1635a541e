"""Failures that a user can cause and cure. Each message is one line that names the cause."""


class EarmarkError(Exception):
    """The base of every expected failure. `hint` names a command or an option, so the review page leaves it out."""

    def __init__(self, *message: str, hint: str = "") -> None:
        super().__init__(*message)
        self.hint = hint

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.cause, self.hint]))

    @property
    def cause(self) -> str:
        return ": ".join(self.args)


class InputError(EarmarkError):
    """An argument or a file that the user gave cannot be used."""


class UnreadableAudioError(InputError):
    """A file cannot be decoded as a call."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason


class NameInUseError(InputError):
    """A speaker was given another's name, and the user has not said that they are one person."""


class FileHeldError(EarmarkError):
    """A file cannot be replaced, as on Windows while Excel has it open."""


class ModelError(EarmarkError):
    """A model is missing or damaged."""


class ModelUnavailableError(ModelError):
    """A model file is not on this machine and could not be downloaded."""


class ArchiveError(EarmarkError):
    """An archive cannot be opened or changed."""


class ArchiveBusyError(ArchiveError):
    """Another command is writing to the archive."""
