from skyshoal.cli import main

main()
