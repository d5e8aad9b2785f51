/* Turns what was typed for an argument into what the protocol takes for its kind. */
#pragma once

#include "proto/ops.h"

#include <json.h>

/* Takes over `typed`. Each @FILE becomes a private name, and is noted in the map `files`, from
 * the path to that name. */
json_object *ad_convert_argument(const ad_arg_spec *arg, json_object *typed, json_object *files);

/* Refuses a name that only this connection would see. */
void ad_require_shared(const char *argument, const char *name, bool is_result);
