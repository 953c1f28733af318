tools: .tools/cmake-3.20

# The oldest CMake that the packages support.
.tools/cmake-3.20: | $(READY)
	$(PIP) --no-deps --upgrade --target $@.partial cmake==3.20.5
	mv $@.partial $@
