#include "kernels/selection.h"

/* True if one step of `outer` continues where a whole run of `inner` ends. */
static bool continues(const ad_selector *outer, const ad_selector *inner)
{
    return !outer->index && !inner->index && outer->stride == inner->stride * inner->count &&
           outer->value_stride == inner->value_stride * inner->count;
}

ad_selection ad_selection_simplify(const ad_selection *selection)
{
    ad_selection simple = {.base = selection->base};
    for (int i = 0; i < selection->rank; i++) {
        ad_selector axis = selection->axes[i];
        if (axis.count == 1 && !axis.index)
            continue;
        if (simple.rank > 0 && continues(&simple.axes[simple.rank - 1], &axis))
            axis.count *= simple.axes[--simple.rank].count;
        simple.axes[simple.rank++] = axis;
    }
    if (simple.rank == 0)
        simple.axes[simple.rank++] = (ad_selector){.count = 1, .stride = 1};
    return simple;
}

int64_t ad_selection_length(const ad_selection *selection)
{
    int64_t length = 1;
    for (int i = 0; i < selection->rank; i++)
        length *= selection->axes[i].count;
    return length;
}
