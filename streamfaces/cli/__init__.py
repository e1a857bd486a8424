"""The command line. Each module of `commands` holds click commands, and imports what is heavy only when run."""

import logging
import os
import pkgutil
import signal
import sys
import warnings
from importlib import import_module

import click

from streamfaces.cli import commands
from streamfaces.cli.console import ConsoleHandler, eprint
from streamfaces.errors import SHADOWED_OPENCV, ArgumentError, StreamfacesError
from streamfaces.system.log import log


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="streamfaces")
def cli() -> None:
    """Recognise faces in cameras, videos and datasets, and learn while doing so.

    Start with `streamfaces demo`, or with `streamfaces watch MODEL.h5` at a webcam. A SOURCE is a camera
    number, a stream URL, a video, a picture, a folder, a zip or tar file, a recording, or an HDF5 or NumPy
    file as FILE[:/dataset].
    """


for _module in pkgutil.iter_modules(commands.__path__):
    for _value in vars(import_module(f"{commands.__name__}.{_module.name}")).values():
        if isinstance(_value, click.Command):
            cli.add_command(_value)


def main() -> None:
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    logging.getLogger().addHandler(logging.NullHandler())  # other libraries' logs
    log.addHandler(ConsoleHandler())
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    try:
        sys.exit(cli.main(prog_name="streamfaces", standalone_mode=False))
    except click.ClickException as error:
        eprint(_without_passwords(error))
        sys.exit(error.exit_code)
    except click.Abort:
        eprint("Interrupted.")
    except StreamfacesError as error:
        eprint(f"Error: {error}")
        sys.exit(2 if isinstance(error, ArgumentError) else 1)
    except ImportError as error:
        if "cv2" not in (error.name or ""):
            raise
        eprint(f"Error: OpenCV does not load ({error}). {SHADOWED_OPENCV}")
    except MemoryError:
        eprint("Error: out of memory. Close other programs, or use smaller pictures or a smaller --memory.")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        eprint(f"Error: {error.filename or 'a file'}: {cause}. Check the path, its rights and the free space.")
    sys.exit(1)


def _without_passwords(error: click.ClickException) -> str:
    """Click quotes the arguments that it cannot place, and one may be a stream URL."""
    message = error.format_message()
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        return message
    for argument in sys.argv[1:]:
        if "://" in argument:
            from streamfaces.system.urls import without_secrets

            for quoted in (argument, repr(argument)[1:-1]):
                message = message.replace(quoted, without_secrets(argument))
    context = getattr(error, "ctx", None)
    return f"Error: {message}" + (f"\nSee `{context.command_path} --help`." if context else "")
