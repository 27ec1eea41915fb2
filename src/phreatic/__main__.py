from phreatic.cli import main

main()
