class NightfillError(Exception):
    """Something that the user can put right. Its message is one line: the cause, then the fix."""
