from cubake.cli import main

main()
