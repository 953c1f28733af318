# A real S3 and WebDAV server for the shared cache's tests.
tools: .tools/seaweedfs

.tools/seaweedfs:
	rm -rf $@.partial
	micromamba create --quiet --yes --prefix $(CURDIR)/$@.partial --channel conda-forge seaweedfs=4.18
	mv $@.partial $@
