from hipwright.cli import main

main()
