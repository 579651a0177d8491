"""The ``adcompiler`` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from adcompiler import api  # noqa: F401  (it registers intrinsics)
from adcompiler.aot import SignatureError
from adcompiler.cli import terminal
from adcompiler.cli.arguments import parse
from adcompiler.cli.loading import UsageError
from adcompiler.compiling import logger
from adcompiler.errors import CompileError

REFUSED, MISUSED, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    try:
        options = parse(sys.argv[1:] if argv is None else argv)
        is_well = options.run(options)
        sys.stdout.flush()
    except (UsageError, SignatureError) as error:
        terminal.error(str(error))
        return MISUSED
    except CompileError as error:
        terminal.error(str(error))
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has had enough. Python would flush again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        logger.debug("the command failed", exc_info=True)
        terminal.error(f"the compiler failed, which is a fault of its own: {error!r}")
        return REFUSED
    return 0 if is_well else REFUSED
