.PHONY: ascend-env

# tilelang-ascend on x86-64 Debian 12, under qemu. Use it with ASCEND_PYTHON=.tools/tilelang-ascend/bin/python.
ascend-env: .tools/tilelang-ascend/ready
tools: ascend-env .tools/torch-npu

.tools/tilelang-ascend/ready: tools/setup-tilelang-ascend.sh
	tools/setup-tilelang-ascend.sh $(@D)
	touch $@

# For its headers alone.
.tools/torch-npu: | $(READY)
	$(PIP) --no-deps --upgrade --target $@.partial torch-npu==2.13.0
	mv $@.partial $@
