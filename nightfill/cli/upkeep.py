"""Commands that redo, remove or tidy what a home holds."""

COMMANDS = ()
