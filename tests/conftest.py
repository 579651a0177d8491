import os

import adcompiler.api  # noqa: F401  (tests of the parts need what it registers)

# Tests, and the processes that they start, leave the user's cache of native code alone.
os.environ["ADCOMPILER_CACHE"] = "off"
# A failure of the compiler must fail a test, and not just make its code slower.
os.environ["ADCOMPILER_STRICT"] = "1"
