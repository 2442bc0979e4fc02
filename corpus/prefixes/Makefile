EXTRAS := y
ccflags-y += -DVERBOSE

obj-y += main.o
obj-$(LAMP) += lamp.o # expect: undefined-symbol missing did you mean CONFIG_LAMP?
obj-$(EXTRAS) += extras.o
ifeq ($(FAN),y) # expect: undefined-symbol missing did you mean CONFIG_FAN?
ccflags-y += -O2
endif
