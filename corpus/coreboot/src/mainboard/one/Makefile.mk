ramstage-$(CONFIG_BOARD_ONE) += board.c
ifeq ($(CONFIG_UART),n)
romstage-y += quiet.c
endif
romstage-$(CONFIG_BOARD_THREE) += lost.c # expect: dead-file missing
