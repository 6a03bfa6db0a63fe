"""The one kind of error whose text is meant for the person who asked."""


class UserError(Exception):
    """Names the cause and, where there is one, the file and the way to mend it."""
