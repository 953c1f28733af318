# A plain Makefile over the exported lists. Run `make -j4 && build/app`.
ORCHESTRATE ?= orchestrate
OUT := generated/cpu
LISTS := $(patsubst %,$(OUT)/lists/%.txt,include_dirs definitions wrappers link_libraries)

# A list holds one item a line. With its special characters escaped, it is a response file for the compiler.
arguments = sed -e 's/[^[:alnum:]]/\\&/g' -e 's/^/$(2)/' $(OUT)/lists/$(1).txt

build/app: main.cpp $(OUT)/libkernels.a $(OUT)/include/kernels.h $(LISTS)
	@mkdir -p build
	@($(call arguments,include_dirs,-I); $(call arguments,definitions,-D); $(call arguments,wrappers)) > build/compile.rsp
	@$(call arguments,link_libraries) > build/link.rsp
	@$(CXX) $(CXXFLAGS) -MM -MP -MT $@ main.cpp @build/compile.rsp > build/app.d
	$(CXX) $(CXXFLAGS) main.cpp @build/compile.rsp $(OUT)/libkernels.a @build/link.rsp -o $@

# Only `orchestrate` knows what the kernels depend on, so it always runs; it leaves unchanged files untouched.
# The + lets it share make's job slots.
$(OUT)/libkernels.a $(OUT)/include/kernels.h $(LISTS): kernels ;
kernels:
	+$(ORCHESTRATE) build -t cpu

clean:
	$(ORCHESTRATE) clean
	rm -rf build

.PHONY: kernels clean
-include build/app.d
