from windthrow.cli import main

main()
