"""Train from a shell: `python -m lmexplainer`, or on several devices `accelerate launch -m lmexplainer`."""

import argparse
from dataclasses import fields

from .config import Config


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m lmexplainer",
        description="Train one run. Each flag overrides a setting of the profile: see docs/configuration.md.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for name in (field.name for field in fields(Config)):
        parser.add_argument(*dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"]), dest=name)
    settings = vars(parser.parse_args())

    from .hardware import launched_processes
    from .training.pipeline import train  # after parsing, so that --help is quick

    try:
        run = train(Config.from_profile(settings.pop("profile", "demo"), **settings))
    except (ValueError, FileNotFoundError) as error:
        raise SystemExit(f"error: {error}") from error
    if launched_processes().is_main_process:
        print(f"{run.path}: dev {run.metrics['dev_accuracy']:.2%}, test {run.metrics['test_accuracy']:.2%}")
    launched_processes().destroy_process_group()


if __name__ == "__main__":
    main()
