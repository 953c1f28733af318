"""What a compiler takes and gives: flags, messages, depfiles and objects."""
