"""PyInstaller finds this folder, and the hook in it, through an entry point."""

import os


def hook_folders() -> list[str]:
    return [os.path.dirname(__file__)]
