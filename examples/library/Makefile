# Builds against an installed libwick. For a prefix of your own, set PKG_CONFIG_PATH.
CFLAGS ?= -O2 -g
CPPFLAGS += $(shell pkg-config --cflags wick)
LDLIBS += $(shell pkg-config --libs wick)

all: region hot_paths changes
.PHONY: all
