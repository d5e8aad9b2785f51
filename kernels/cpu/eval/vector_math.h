/* Float functions on whole vectors, from glibc's libmvec. */
#pragma once

#include "kernels/expr/ir/loops.h"

/* The quickest loop that this processor has for the operator. An item's result depends only on its
 * own operands, and not on where it falls in a block. */
ad_loop *ad_fastest_loop(ad_action, ad_dtype operand);
