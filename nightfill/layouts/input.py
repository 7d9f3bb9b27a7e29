from pathlib import Path

from nightfill.section import Section


class Input(Section):
    preset: str = "native"
    """The layout of the files in the inbox."""
    inbox: Path = Path("inbox")
    """Where deliveries land, relative to the home or absolute. It is read with its subfolders."""
