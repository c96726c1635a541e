"""report.html: one self-contained page about the archive."""

from collections import Counter
from collections.abc import Sequence

import jinja2

from earmark.archive.records import Call, Settings
from earmark.archive.speakers import Speaker
from earmark.results import Status
from earmark.timeline import Turn, format_duration

MOST_ROWS = 200
TIMELINE_STEPS = 1000
GOLDEN_ANGLE = 137.5  # neighbouring speakers get hues far apart


def render_report(title: str, settings: Settings, calls: Sequence[Call], speakers: Sequence[Speaker]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("earmark.archive"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(duration=format_duration, outline=_outline)
    troubled = [call for call in calls if call.reason]
    return environment.get_template("report.html").render(
        title=title,
        settings=settings,
        calls=calls,
        spoken=[call for call in calls if call.speakers],
        speakers=speakers,
        troubled=sorted(
            troubled, key=lambda call: (call.status is not Status.UNREADABLE, call.analysis.confidence or 1)
        ),
        statuses=Counter(call.status.value for call in calls),
        seconds=sum(call.analysis.seconds for call in calls),
        hue={speaker.label: round(210 + rank * GOLDEN_ANGLE) % 360 for rank, speaker in enumerate(speakers)},
        most=MOST_ROWS,
    )


def _outline(turns: Sequence[Turn], seconds: float) -> str:
    """An SVG path with a stroke for each turn, at the page's resolution however long the call is."""
    spans = {(int(turn.start / seconds * TIMELINE_STEPS), int(turn.end / seconds * TIMELINE_STEPS)) for turn in turns}
    return "".join(f"M{start} 1h{max(end - start, 1)}" for start, end in sorted(spans))
