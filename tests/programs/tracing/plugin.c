#include <stdlib.h>

#include "cases/case.h"

SITE void in_plugin(void) { keep(malloc(4321)); }
