/* Lays out one frame of arrayctl top. */
#pragma once

#include <json.h>
#include <stdbool.h>

/* A live one replaces what is on the terminal, and is cut to its size. */
void ad_top_draw(json_object *frame, bool is_live);
