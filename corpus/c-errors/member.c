#include "lamp.h"

int get_tank_level(struct tank *tank) { return tank->level; }
int get_lamp_level(struct lamp *lamp) { return lamp->level; } /* expect: missing-declaration kconfig the member level */
