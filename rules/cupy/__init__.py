"""What the compiler knows of CuPy. Its functions share the rules of their NumPy and SciPy twins.

Nothing here imports CuPy until the program itself has.
"""
