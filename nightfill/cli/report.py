"""The command that writes the HTML report."""

COMMANDS = ()
