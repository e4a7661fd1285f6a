"""`python -m pixelenv`, which is also how torchrun starts it."""

from pixelenv.cli.main import main

main()
