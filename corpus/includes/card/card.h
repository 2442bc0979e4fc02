#include <api.h>
#include "power.h"
