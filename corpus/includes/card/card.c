#include "card.h"
int card(void) { return card_power(); } /* expect: missing-dependency kbuild */
