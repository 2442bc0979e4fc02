# Every make of a Kbuild tree reads this first, through MAKEFILES.

# The top Makefile enters a directory such as arch/x86/pci directly, not from arch/x86, and Kbuild
# passes a single target to both. The outer make has the wrong flags or no rule, and the two race for
# the file. So the outer make drops such a target.
ifneq ($(CORONER_NESTED_DIRECTORIES),)
coroner-nested-goals := $(filter $(addsuffix /%,$(CORONER_NESTED_DIRECTORIES)),$(MAKECMDGOALS))
.PHONY: $(coroner-nested-goals)
MAKECMDGOALS := $(filter-out $(coroner-nested-goals),$(MAKECMDGOALS))
endif
export CORONER_NESTED_DIRECTORIES = $(filter $@/%,$(single-subdirs))

# Prints the environment in which conf would run.
ifeq ($(obj),scripts/kconfig)
coroner-config:
	@env -0 >coroner-environment

# Builds conf, and does not run it.
coroner-build-config: $(obj)/conf
endif
