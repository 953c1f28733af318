"""C++ as text and as objects: just enough to find, rename and describe what a source defines, and to read flags."""
