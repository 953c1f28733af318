"""Makes a prefix, a wheel or an sdist of a build."""
