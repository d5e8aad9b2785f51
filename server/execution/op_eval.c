/* The eval operation. */
#include "execution/call.h"

ad_status ad_op_eval(ad_call *call, const ad_eval_args *args)
{
    (void)args;
    return ad_fail(call->error, AD_UNAVAILABLE, "this build cannot evaluate expressions");
}
