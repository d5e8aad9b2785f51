#include "store/budget.h"

static ad_status refuse(const ad_budget *budget, size_t bytes, size_t available, ad_error *err)
{
    return ad_fail(err, AD_OUT_OF_MEMORY,
                   "%zu bytes do not fit within the memory limit of %zu [needed=%zu available=%zu]",
                   bytes, budget->limit, bytes, available);
}

ad_status ad_budget_charge(ad_budget *budget, size_t bytes, ad_error *err)
{
    size_t used = atomic_load_explicit(&budget->used, memory_order_relaxed);
    do {
        if (bytes > budget->limit - used)
            return refuse(budget, bytes, budget->limit - used, err);
    } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
    return AD_OK;
}

ad_status ad_budget_check(const ad_budget *budget, size_t bytes, ad_error *err)
{
    size_t available = ad_budget_available(budget);
    return bytes > available ? refuse(budget, bytes, available, err) : AD_OK;
}

void ad_budget_refund(ad_budget *budget, size_t bytes)
{
    atomic_fetch_sub(&budget->used, bytes);
}
