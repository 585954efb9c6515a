from surveypca.cli.main import main

main()
