tools: .tools/cmake-3.20

# The oldest CMake that the packages support.
.tools/cmake-3.20: | $(READY)
	$(PIP) --no-deps --upgrade --target $@.partial cmake==3.20.5
	mv $@.partial $@

tools: .tools/new-cmake

# A CMake that asks the linker what it read, and a GNU ld that answers.
.tools/new-cmake:
	rm -rf $@.partial
	micromamba create --quiet --yes --prefix $(CURDIR)/$@.partial --channel conda-forge 'cmake>=4' 'ld_impl_linux-64>=2.41'
	ln -s x86_64-conda-linux-gnu-ld $@.partial/bin/ld
	mv $@.partial $@
