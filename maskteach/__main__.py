"""`python -m maskteach`."""

from maskteach.ui.cli import main

if __name__ == "__main__":
    main()
