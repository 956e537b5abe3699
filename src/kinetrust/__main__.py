from kinetrust.cli import main

raise SystemExit(main())
