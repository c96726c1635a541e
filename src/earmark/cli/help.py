"""Help pages in titled sections. Typer draws those only with Rich, which would double the time that --help takes."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup


class CommandsByTask(TyperGroup):
    """Lists each command under its `rich_help_panel`."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections, width = defaultdict(list), max(map(len, self.commands))
        for name, command in self.commands.items():
            assert isinstance(command, TyperCommand)
            sections[str(command.rich_help_panel)].append((name.ljust(width), command.get_short_help_str(limit=200)))
        _write_sections(sections, formatter)


class OptionsByTopic(TyperCommand):
    """Lists each option under its `rich_help_panel`, if it has one."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                kind = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections[getattr(parameter, "rich_help_panel", None) or kind].append(record)
        _write_sections(sections, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """The epilog is the example. Its lines are not wrapped, so that they can be copied."""
        with formatter.section("Example"):
            formatter.write("".join(f"  {line}\n" for line in (self.epilog or "").splitlines()))


def _write_sections(sections: dict[str, list[tuple[str, str]]], formatter: Any) -> None:
    for title, records in sections.items():
        if records:
            with formatter.section(title):
                formatter.write_dl(records)
