from gaussfold.cli import main

raise SystemExit(main())
