from deniable.cli.main import main

main()
