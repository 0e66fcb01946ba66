# Adds `make profile` to a makefile for GNU Make:
#
#     WICK_COMMAND = ./program --its-flags
#     -include wick.mk
#     profile: program
#
# It opens the viewer. `make profile WICK_OUTPUT=flame.svg` only writes that file, and WICK_FLAGS
# holds more of wick's options. Set WICK_TARGET before the include for a name other than `profile`.

WICK ?= wick
WICK_TARGET ?= profile

# Included at the top of a makefile, this target must not become the default one.
wick_default_goal := $(.DEFAULT_GOAL)

.PHONY: $(WICK_TARGET)
$(WICK_TARGET):
	$(if $(WICK_COMMAND),,$(error set WICK_COMMAND to the command to profile, such as ./program))
	$(WICK) $(if $(WICK_OUTPUT),record -o '$(subst ','\'',$(WICK_OUTPUT))' )$(WICK_FLAGS) -- $(WICK_COMMAND)

.DEFAULT_GOAL := $(wick_default_goal)
