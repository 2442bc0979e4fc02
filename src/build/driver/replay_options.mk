
# Appended to scripts/Makefile.compiler. Every make of a build repeats the same compiler probes, so
# the file $(CORONER_OPTIONS) keeps the result of each, in a variable that is named after its text.
ifneq ($(and $(CORONER_OPTIONS),$(pound),$(filter-out 3.%,$(MAKE_VERSION))),)
include $(wildcard $(CORONER_OPTIONS))
$(eval coroner-try-run = $(value try-run))

coroner-open := (
coroner-close := )
coroner-escape-brackets = $(subst $(coroner-open),^o,$(subst $(coroner-close),^c,$1))
coroner-escape-operators = $(subst =,^e,$(subst :,^k,$(subst ;,^s,$1)))
coroner-escape-quoting = $(subst $$,^d,$(subst $(pound),^p,$(subst \,^b,$1)))
coroner-escape-spaces = $(subst $(space),^_,$(strip $(subst ^,^^,$1)))
coroner-escape = $(call coroner-escape-brackets,$(call coroner-escape-operators,$(call \
	coroner-escape-quoting,$(call coroner-escape-spaces,$1))))

# $1 is the variable, and $2 the result. One that make would parse as code is not kept.
coroner-assign = $(eval $1)$(file >>$(CORONER_OPTIONS),$1)
coroner-keep = $(if $(findstring $$,$2)$(findstring $(pound),$2)$(findstring \,$2),,$(call \
	coroner-assign,$1 := $$()$2$$()))$2
coroner-replay = $(if $(filter undefined,$(origin $4)),$(call \
	coroner-keep,$4,$(call coroner-try-run,$1,$2,$3)),$($4))
try-run = $(call coroner-replay,$1,$2,$3,coroner-option-$(call coroner-escape,$1|$2|$3|))

# The top Makefile would start rustc for each use of this.
ifeq ($(origin RUSTC_VERSION_TEXT),file)
RUSTC_VERSION_TEXT := $(if $(filter undefined,$(origin coroner-rustc)),$(call \
	coroner-keep,coroner-rustc,$(RUSTC_VERSION_TEXT)),$(coroner-rustc))
endif
endif
