from wa_train.cli import main

main()
