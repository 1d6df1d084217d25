"""`python -m lmexplainer` is the `lmexplainer` command."""

from .cli import main

if __name__ == "__main__":
    main()
