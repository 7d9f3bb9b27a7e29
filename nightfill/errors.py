class NightfillError(Exception):
    """Something that the user can put right. Its message is one line: the cause, then the fix."""


class Refused(NightfillError):
    """A request that was turned down before any work began, such as a typo. It is not a failed run."""


class Damaged(NightfillError):
    """A stored file is missing, cut or changed."""

    def __init__(self, path: str, fault: str) -> None:
        super().__init__(path, fault)
        self.finding = f"{path} {fault}."

    def __str__(self) -> str:
        return f"{self.finding} Put it back from a backup, or run `nightfill doctor --repair`."


class BucketError(NightfillError):
    """Object storage did not do what was asked. That is never the fault of the file being read."""


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
