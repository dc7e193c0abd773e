"""Running W&B's sweep files with no server, and reading what came of them."""

RUN_FOLDER_VARIABLE = "E2VID_RUN_FOLDER"
