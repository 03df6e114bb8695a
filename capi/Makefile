# Builds, installs and tests the C library. docs/c.md describes the targets and variables.

PREFIX ?= /usr/local
CARGO ?= cargo
CARGO_TARGET_DIR ?= $(abspath ../target)
export CARGO_TARGET_DIR

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
MAJOR_VERSION := $(firstword $(subst ., ,$(VERSION)))
CARGO_FLAGS := $(if $(STORAGE_ONLY),--no-default-features) $(if $(GPU),--features gpu)
LIBRARY_DIRECTORY := $(or $(PREBUILT_DIRECTORY),$(CARGO_TARGET_DIR)/release)

ifeq ($(shell uname -s),Darwin)
SHARED_SUFFIX := dylib
SHARED_NAME := libshapedb.$(MAJOR_VERSION).dylib
SYSTEM_LIBRARIES := -liconv -lm
else
SHARED_SUFFIX := so
SHARED_NAME := libshapedb.so.$(MAJOR_VERSION)
SYSTEM_LIBRARIES := -lpthread -lm -ldl
endif

INSTALL_ROOT = $(DESTDIR)$(PREFIX)
FILL_TEMPLATE = sed -e 's|@VERSION@|$(VERSION)|' -e 's|@MAJOR_VERSION@|$(MAJOR_VERSION)|' \
	-e 's|@SHARED_NAME@|$(SHARED_NAME)|' -e 's|@SYSTEM_LIBRARIES@|$(SYSTEM_LIBRARIES)|'
BUILT_SHARED = $(LIBRARY_DIRECTORY)/libshapedb_capi.$(SHARED_SUFFIX)

.PHONY: all install test header check-header

all:
ifndef PREBUILT_DIRECTORY
	$(CARGO) build --locked --release $(CARGO_FLAGS)
endif

# It does not build, so that `sudo make install` needs no Rust toolchain.
install: $(filter all,$(MAKECMDGOALS))
	@test -f "$(BUILT_SHARED)" || { echo "$(BUILT_SHARED) is missing; run make first" >&2; exit 1; }
	install -d "$(INSTALL_ROOT)/include" "$(INSTALL_ROOT)/lib/pkgconfig" "$(INSTALL_ROOT)/lib/cmake/shapedb"
	install -m 644 include/shapedb.h "$(INSTALL_ROOT)/include"
	install -m 755 "$(BUILT_SHARED)" "$(INSTALL_ROOT)/lib/$(SHARED_NAME)"
	ln -sf $(SHARED_NAME) "$(INSTALL_ROOT)/lib/libshapedb.$(SHARED_SUFFIX)"
	install -m 644 "$(LIBRARY_DIRECTORY)/libshapedb_capi.a" "$(INSTALL_ROOT)/lib/libshapedb.a"
	$(FILL_TEMPLATE) package/shapedb.pc.in >"$(INSTALL_ROOT)/lib/pkgconfig/shapedb.pc"
	for name in shapedb-config shapedb-config-version; do \
		$(FILL_TEMPLATE) package/$$name.cmake.in >"$(INSTALL_ROOT)/lib/cmake/shapedb/$$name.cmake" || exit; \
	done

TEST_DIRECTORY := $(CARGO_TARGET_DIR)/capi-test

test: all
	rm -rf "$(TEST_DIRECTORY)"
	$(MAKE) install PREFIX="$(TEST_DIRECTORY)/prefix" DESTDIR=
	STORAGE_ONLY=$(STORAGE_ONLY) tests/run "$(TEST_DIRECTORY)"

header:
	cbindgen --quiet --config cbindgen.toml --output include/shapedb.h src/lib.rs

check-header:
	cbindgen --quiet --config cbindgen.toml src/lib.rs | diff include/shapedb.h -
