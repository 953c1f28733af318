tools: .tools/pinned-tilelang

# An environment with the tilelang that tile-kernels pins. It borrows torch and the rest from .venv.
.tools/pinned-tilelang: .tools/tile-kernels | $(READY)
	$(BIN)/python -m venv --clear --without-pip $@
	site=$$(echo $@/lib/python*/site-packages) && \
	  $(PIP) --no-deps --target $$site tilelang==0.1.9 apache-tvm-ffi==0.1.10 tile-kernels==1.0.0 && \
	  $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))' > $$site/borrowed.pth

tools: .tools/flash-qla

# A library whose kernels choose their code by the GPU as they are imported.
.tools/flash-qla: | $(READY)
	$(PIP) --no-deps --upgrade --target $@.partial flash-qla==0.1.3
	mv $@.partial $@

tools: .tools/engines-tilelang

# An environment with the tilelang that vLLM and SGLang pin. It borrows torch and the rest from .venv.
.tools/engines-tilelang: | $(READY)
	$(BIN)/python -m venv --clear --without-pip $@
	site=$$(echo $@/lib/python*/site-packages) && \
	  $(PIP) --no-deps --target $$site tilelang==0.1.12 apache-tvm-ffi==0.1.11 && \
	  $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))' > $$site/borrowed.pth
