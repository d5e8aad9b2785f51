#include "proto/user.h"

#include <string.h>

const char *const ad_role_names[AD_ROLE_COUNT + 1] = {"none", "reader", "writer", "admin", NULL};

bool ad_user_name_is_valid(const char *name, size_t length)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._@-";
    for (size_t i = 0; i < length; i++) {
        if (!memchr(allowed, name[i], sizeof allowed - 1))
            return false;
    }
    return length >= 1 && length <= AD_MAX_USER_NAME;
}
