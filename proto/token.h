/* Tokens, and the lines of the file that lists their hashes:
 *
 *     alice sha256:<64 hexadecimal digits> writer 8GiB
 *
 * No error quotes a line, where a token may have been pasted by mistake. */
#pragma once

#include "proto/error.h"
#include "proto/user.h"

enum { AD_TOKEN_BYTES = 32, AD_MAX_ENTRY_LINE = 1024 };

#define AD_TOKEN_PREFIX "arrayd_"
#define AD_UNLIMITED "unlimited"

typedef struct {
    char text[sizeof AD_TOKEN_PREFIX + 2 * (size_t)AD_TOKEN_BYTES];
} ad_token_text;

typedef struct {
    uint8_t bytes[32];
} ad_token_hash;

typedef struct {
    char text[sizeof "sha256:" + 2 * sizeof(ad_token_hash)];
} ad_token_hash_text;

typedef struct {
    char user[AD_MAX_USER_NAME + 1];
    ad_token_hash hash;
    ad_role role;
    size_t quota; /* SIZE_MAX if there is none */
} ad_token_entry;

AD_MUST_CHECK ad_status ad_token_make(ad_token_text *, ad_error *);
AD_MUST_CHECK ad_status ad_token_digest(const char *token, size_t length, ad_token_hash *,
                                        ad_error *);

/* In a time that does not depend on the bytes. For hashes that were computed or parsed here. */
bool ad_token_hashes_equal(const ad_token_hash *, const ad_token_hash *);

ad_token_hash_text ad_token_hash_format(const ad_token_hash *);

bool ad_quota_parse(const char *text, size_t *quota);

/* Cuts the line up. A line that is blank, or only a comment, gives an entry with no role. */
AD_MUST_CHECK ad_status ad_token_entry_parse(char *line, ad_token_entry *, ad_error *);
