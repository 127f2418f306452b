from proofrun.cli import main

main()
