/* Lets a daemon that has gone quiet give host memory back. */
#pragma once

#include "kernels/backend.h"

/* Call it now and then: it frees the blocks that the CPU back end keeps for reuse, if it has been
 * given none since the last call. True if it freed any, which for another back end is never. */
bool ad_cpu_trim(ad_backend *);
