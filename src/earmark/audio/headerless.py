"""Files with no header, whose layout is known from their extension or must be stated."""

import re
from dataclasses import dataclass

from earmark.audio.source import Source
from earmark.core.errors import InputError

ENCODINGS = ("mulaw", "alaw", "u8", "s8", "s16le", "s16be", "s24le", "s32le", "f32le")
UNSTATED = (".raw", ".pcm")


@dataclass(frozen=True)
class RawLayout:
    encoding: str
    rate: int | None = None  # None where the codec has only one
    channels: int = 1
    code_bits: int | None = None  # of G.726

    @classmethod
    def parse(cls, text: str) -> RawLayout:
        match = re.fullmatch(r"(\w+):([0-9]{4,6})(?::([12]))?", text.strip().lower())
        if not match or match[1] not in ENCODINGS:
            raise InputError(f"write --raw like s16le:8000, or s16le:8000:2 for stereo, with {', '.join(ENCODINGS)}")
        return cls(match[1], int(match[2]), int(match[3] or 1))

    @property
    def options(self) -> dict[str, str]:
        if self.code_bits:
            return {"sample_rate": str(self.rate), "code_size": str(self.code_bits)}
        return {"sample_rate": str(self.rate), "ch_layout": f"{self.channels}c"} if self.rate else {}


# The layout that Asterisk means by each extension. FFmpeg would guess 44.1 kHz for some.
BY_EXTENSION = {
    **dict.fromkeys((".ulaw", ".ul", ".ulw", ".mu"), RawLayout("mulaw", 8000)),
    **dict.fromkeys((".alaw", ".al", ".alw"), RawLayout("alaw", 8000)),
    **dict.fromkeys((".sln", ".slin"), RawLayout("s16le", 8000)),
    **{f".sln{khz}": RawLayout("s16le", 1000 * khz) for khz in (12, 16, 24, 32, 48, 96, 192)},
    ".sln44": RawLayout("s16le", 44100),
    # Asterisk packs G.726 as RFC 3551 does, with the first sample in the low bits.
    **{f".g726-{8 * bits}": RawLayout("g726le", 8000, code_bits=bits) for bits in (2, 3, 4, 5)},
    **{f".{codec}": RawLayout(codec) for codec in ("gsm", "g722", "g729")},
}


def needs_layout(path: str) -> bool:
    return path.lower().endswith(UNSTATED)


def layout_of(source: Source) -> RawLayout | None:
    if not needs_layout(source.path):
        return BY_EXTENSION.get(source.name.suffix.lower())
    if not source.raw:
        example = "mulaw:8000, which is Asterisk's" if source.path.lower().endswith(".pcm") else "s16le:8000"
        raise ValueError(f"it has no header: state its layout, such as --raw {example}")
    return RawLayout.parse(source.raw)
