
# Appended to the top Makefile. Starts the descent of trace_subdir.mk with all exported variables.
ifneq ($(need-sub-make)$(skip-makefile),1)
-include $(CORONER_LISTS)
coroner-roots = $(if $(strip @DIRECTORIES@),$(filter $(coroner-directories),@DIRECTORIES@),$(build-dir))
.PHONY: coroner-prepared coroner-unprepared
coroner-prepared: prepare0
coroner-prepared coroner-unprepared:
	@echo coroner-started $(LD) $(or $(KBUILD_LDFLAGS),$(LDFLAGS))
	@$(foreach directory,$(coroner-roots) $(coroner-entries),\
		$(MAKE) $(build)=$(directory) need-builtin=1 need-modorder=1 coroner-tracing=1;) true
endif
