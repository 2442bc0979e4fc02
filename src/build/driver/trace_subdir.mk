
# Appended to scripts/Makefile.build. Descends toward the requested files with the tree's
# own rule, prints the evaluated object lists, and compiles the requested objects in them.
ifdef coroner-tracing
include $(CORONER_LISTS)
coroner-path = $(patsubst $(CURDIR)/%,%,$(abspath $1))
coroner-filter = $(foreach entry,$2,$(if $(filter $(call coroner-path,$(entry)),$1),$(entry)))

# Where a kernel has no such variables, obj-y is compiled in every directory that is entered.
coroner-skips-builtin := $(and $(filter file,$(origin targets-for-builtin)),$(if $(need-builtin),,y))
coroner-objects := $(if $(coroner-skips-builtin),,$(real-obj-y) $(real-objs-y)) \
	$(real-obj-m) $(real-objs-m) $(lib-y) $(extra-y) $(always-y) $(always) \
	$(call coroner-filter,$(coroner-custom-targets),$(targets))
coroner-requested := $(call coroner-filter,$(coroner-targets),$(coroner-objects))
$(info coroner-entered $(call coroner-path,$(obj)/x))
$(foreach object,$(coroner-requested),$(info coroner-listed $(call coroner-path,$(object))))

override CC := $(CORONER_RECORD) $(CC)
override CPP := $(CORONER_RECORD) $(CPP)
.DEFAULT_GOAL := coroner-trace
.PHONY: coroner-trace
coroner-trace: $(coroner-requested) $(call coroner-filter,$(coroner-directories),$(subdir-ym))
	@:
endif

# These checks in Linux's top Kbuild generate nothing. Newer kernels need the output of the first.
ifeq ($(obj)$(missing-syscalls-file),.)
cmd_syscalls := :
cmd_check_sha1 := :
endif
