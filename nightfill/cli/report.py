from nightfill.cli.common import HomeOption, open_home, visible


def report(home: HomeOption = None) -> None:
    """Write an HTML report, and print its path."""
    opened = open_home(home)
    from nightfill.jobs.report import write_report

    print(visible(write_report(opened)))


COMMANDS = (report,)
