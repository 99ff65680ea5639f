from tcops.cli import main

main()
