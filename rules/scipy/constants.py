"""``scipy.constants``. Its numbers need no rule, and its conversions are plain Python."""

from scipy import constants

from adcompiler_rules.registry import compiled_through, pure

pure(constants.value, constants.precision)
compiled_through(constants.convert_temperature, constants.lambda2nu, constants.nu2lambda)
