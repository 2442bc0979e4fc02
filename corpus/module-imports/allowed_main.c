#include "api.h"

int use_all(void) { return namespaced() + restricted() + gpl_only() + conditional(); }
