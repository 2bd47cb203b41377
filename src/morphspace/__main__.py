from morphspace.cli import main

main()
