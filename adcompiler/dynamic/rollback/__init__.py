"""Run the program's code again and leave no trace: note its state, mute it, and undo it."""
