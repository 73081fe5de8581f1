"""`python -m artunmasked`."""

from artunmasked.cli import main

if __name__ == "__main__":
    main()
