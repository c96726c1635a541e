"""The choices that an archive is made with."""

from dataclasses import dataclass

from earmark.core.options import DOUBTFUL_BELOW, Channel, DiarizerName, Linkage


@dataclass(frozen=True)
class Settings:
    """How the archive is made. These hold for later runs until the user changes them."""

    model: str  # "campplus", "builtin" or a path
    model_digest: str
    diarizer: DiarizerName
    linkage: Linkage = Linkage.AVERAGE
    drop_doubtful: bool = False
    doubtful_below: float = DOUBTFUL_BELOW
    speakers: int | None = None  # in each call, if the user forces it
    notice: str = ""  # why a default model was not used
    raw: str = ""  # the layout of files with no header
    agent_channel: str = Channel.NONE  # in stereo calls

    @property
    def method(self) -> str:
        """A key for how a call is analysed. A call that was stored under another key is read again."""
        return f"{self.method_prefix} {self.diarizer} {self.speakers or 'counted'}"

    @property
    def method_prefix(self) -> str:
        """The part of `method` that names the model. Voiceprints can be compared only if they share it."""
        return self.model_digest[:16]
