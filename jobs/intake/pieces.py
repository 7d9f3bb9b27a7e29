"""What a SQL source delivers: a log's rows of one day, or a whole catalog."""

from dataclasses import dataclass

from nightfill.jobs.intake.inbox import InboxFile

REPLACED = "Its rows changed in the database, and their new version has replaced it."


@dataclass(frozen=True)
class Piece(InboxFile):
    """A file only while a step reads it, so that the home keeps no raw row that an erasure could miss."""

    digest: str = ""  # of its rows, however they are written

    def has_changed(self) -> bool:
        return False
