"""Failures that a user can cause and cure. Each message is one line that names the cause."""


class EarmarkError(Exception):
    """The base of every expected failure."""


class InputError(EarmarkError):
    """An argument or a file that the user gave cannot be used."""


class UnreadableAudioError(InputError):
    """A file cannot be decoded as a call."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


class ModelError(EarmarkError):
    """A model is missing or damaged."""


class ModelUnavailableError(ModelError):
    """A model file is not on this machine and could not be downloaded."""

    name = ""  # of the file


class ArchiveError(EarmarkError):
    """An archive cannot be opened or changed."""
