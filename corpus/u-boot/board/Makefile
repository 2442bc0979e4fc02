obj-$(CONFIG_$(PHASE_)LED) += led.o
ifdef CONFIG_XPL_BUILD
obj-$(CONFIG_$(PHASE_)EARLY) += early.o
endif
