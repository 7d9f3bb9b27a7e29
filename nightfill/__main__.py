from nightfill.cli import main

main()
