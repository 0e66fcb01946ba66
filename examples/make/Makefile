CFLAGS ?= -O2 -g

# With the dash, the project also builds for those who lack wick.
WICK_COMMAND = ./queens 13
-include wick.mk

queens: queens.c

profile: queens
