"""The command line. Commands import what they need when they run, which keeps --help quick."""


def main() -> None:
    from nightfill.cli.app import run_app

    run_app()
