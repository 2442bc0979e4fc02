obj-y += radio.o # expect: object-not-built kbuild RADIO does not build radio.o
