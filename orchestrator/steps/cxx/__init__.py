"""Reading C++ by its tokens: just enough to find, rename and describe what a source defines."""
