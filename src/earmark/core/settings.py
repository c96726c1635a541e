"""The choices that an archive is made with."""

from dataclasses import dataclass

from earmark.core.options import DOUBTFUL_BELOW, DiarizerName, Linkage


@dataclass(frozen=True)
class Settings:
    """How the archive is made. They hold for later runs until the user changes them."""

    model: str  # "campplus", "builtin" or a path
    model_digest: str
    diarizer: DiarizerName
    linkage: Linkage = Linkage.AVERAGE
    drop_doubtful: bool = False
    doubtful_below: float = DOUBTFUL_BELOW
    speakers: int | None = None  # in each call, if the user forces it
    notice: str = ""  # why a default model was not used
    raw: str = ""  # the layout of files with no header

    @property
    def method(self) -> str:
        """Calls analysed by another method are out of date."""
        return f"{self.method_prefix} {self.diarizer} {self.speakers or 'counted'}"

    @property
    def method_prefix(self) -> str:
        """The voiceprints of calls whose methods begin alike can be compared."""
        return self.model_digest[:16]
