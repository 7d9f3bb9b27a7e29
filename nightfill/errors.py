class NightfillError(Exception):
    """Something that the user can put right. Its message is one line: the cause, then the fix."""


class Refused(NightfillError):
    """A request that was turned down before any work began, such as a typo. It is not a failed run."""


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
