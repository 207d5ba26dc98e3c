from crawlmill.cli.main import main

main()
