#include "api.h"

int namespaced(void) { return 0; }
int restricted(void) { return 0; }
int gpl_only(void) { return 0; }
int conditional(void) { return 0; }
EXPORT_SYMBOL_NS(namespaced, "SPACE");
EXPORT_SYMBOL_FOR_MODULES(restricted, "allowed-*");
EXPORT_SYMBOL_GPL(gpl_only);
EXPORT_SYMBOL_IF_TESTING(conditional);
