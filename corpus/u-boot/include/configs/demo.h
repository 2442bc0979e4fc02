#define CFG_LEDS 2
