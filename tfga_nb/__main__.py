"""`python -m tfga_nb` is `tfga`."""

from tfga_nb.cli.main import main

if __name__ == "__main__":
    main()
