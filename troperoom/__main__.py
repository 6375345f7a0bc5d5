from troperoom.cli import main

main()
