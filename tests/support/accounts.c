#include "support/accounts.h"

#include "proto/token.h"

#include <stdio.h>

static void write_entry(FILE *file, const char *words)
{
    char user[32], role[32], quota[32], secret[32], token[48];
    int count = sscanf(words, "%31s %31s %31s %31s", user, role, quota, secret);
    ck_assert_int_ge(count, 3);
    snprintf(token, sizeof token, "token-of-%s", count == 4 ? secret : user);
    ad_token_hash hash;
    ad_error err;
    ck_assert(!ad_token_digest(token, strlen(token), &hash, &err));
    fprintf(file, "%s %s %s %s\n", user, ad_token_hash_format(&hash).text, role, quota);
}

void write_tokens(const char *path, const char *users)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    char list[512], *rest = list;
    snprintf(list, sizeof list, "%s", users);
    for (const char *words; (words = strsep(&rest, ","));)
        write_entry(file, words);
    ck_assert_int_eq(fclose(file), 0);
}

wire *log_in(wire *client, const char *user)
{
    assert_has(wire_call(client, "hello", "{'token': 'token-of-%s'}", user), "'user':'");
    return client;
}

const char *make_bytes(wire *client, const char *name, long bytes)
{
    return wire_call(client, "full", "{'shape': [%ld], 'dtype': 'int8', 'out': '%s'}", bytes, name);
}
