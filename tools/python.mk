tools: .tools/oldest-python

# The oldest Python that the package supports, with its dependencies and no more.
.tools/oldest-python:
	rm -rf $@.partial
	micromamba create --quiet --yes --prefix $(CURDIR)/$@.partial --channel conda-forge python=3.10 pip
	$@.partial/bin/python -m pip install --quiet --disable-pip-version-check ninja pydantic PyYAML shtab
	mv $@.partial $@

tools: .tools/generator-python

# The oldest Python that generators can run under, with no package at all.
.tools/generator-python:
	rm -rf $@.partial
	micromamba create --quiet --yes --prefix $(CURDIR)/$@.partial --channel conda-forge python=3.9
	mv $@.partial $@
