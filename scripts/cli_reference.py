"""Write docs/cli.md from the commands' own help."""

from pathlib import Path

import click

from segmentation.cli import cli

PAGE = Path(__file__).parent.parent / "docs" / "cli.md"
INTRODUCTION = """# Command line

Results go to standard output, and progress and notices to standard error. The exit status is 0 on
success, 2 for bad input or usage, and 1 otherwise. `segmentation COMMAND --help` shows the same as
this page.
"""


def reference() -> str:
    sections, described = [INTRODUCTION], set()
    for name, command in cli.commands.items():
        context = click.Context(command, info_name=f"segmentation {name}")
        purpose, _, example = command.help.partition("\b")
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        records = [
            record
            for option in command.params
            if (record := option.get_help_record(context)) and record[0].startswith("--")
        ]
        rows = [
            f"| `{option.replace('|', ', ')}` | {text} |"
            for option, text in records
            if (option, text) not in described
        ]
        shared = [
            f"`{option.split()[0]}`" for option, text in records if (option, text) in described
        ]
        described.update(records)
        lines = f"{usage}\n{example.splitlines()[2].strip()}"
        sections.append(f"## {name}\n\n{purpose.strip()}\n\n```text\n{lines}\n```\n")
        if rows:
            sections.append("\n".join(["| Option | Meaning |", "|---|---|", *rows, ""]))
        if shared:
            sections.append(f"As above: {', '.join(shared)}.\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(reference())
