"""What runs inside a program that uses TileLang's JIT: recording its requests, and answering them from a wheel.

A wheel carries copies of hook.py, identity.py, routes.py, serving.py and stand_in.py, so those import only each other.
"""
