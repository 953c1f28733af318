"""The library and the files with which a wheel answers TileLang's JIT."""
