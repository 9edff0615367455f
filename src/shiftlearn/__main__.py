from shiftlearn.cli import main

main()
