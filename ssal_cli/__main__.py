from ssal_cli.cli.app import main

main()
