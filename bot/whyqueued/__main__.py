from whyqueued.cli.main import main

raise SystemExit(main())
