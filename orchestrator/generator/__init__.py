"""What runs under a target's own interpreter, around a user's generator. It needs Python 3.9 or later."""
