complete --keep-order --exclusive --command bctl --arguments "(BCTL_COMPLETE=fish bctl -- (commandline --current-process --tokenize --cut-at-cursor) (commandline --current-token))"
