tools: .tools/triton-3.6.0 .tools/triton-3.9.0

# An environment with the oldest Triton that is supported, or the newest. It borrows all else from .venv.
.tools/triton-%: | $(READY)
	$(BIN)/python -m venv --clear --without-pip $@
	site=$$(echo $@/lib/python*/site-packages) && \
	  $(PIP) --no-deps --target $$site triton==$* && \
	  $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))' > $$site/borrowed.pth
