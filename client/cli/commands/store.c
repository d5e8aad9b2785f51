/* The short commands for stored arrays: put, get, ls, rm and ops. */
#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/parse/arguments.h"
#include "cli/parse/values.h"
#include "cli/print.h"
#include "cli/results.h"
#include "cli/session.h"
#include "cli/text.h"
#include "cli/transfer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAGE_NAMES = 1000 };

static const ad_option rm_options[] = {{"--force", 'f', NULL, "A missing array is no error."}};

static bool has_argument_of(ad_op_id id, ad_words words)
{
    for (int i = 0; i < words.count; i++) {
        if (ad_is_argument_of(&ad_ops[id], words.items[i]))
            return true;
    }
    return false;
}

static void expect_operands(ad_words *words, int fewest, int most, const char *usage)
{
    ad_end_options(words);
    if (words->count < fewest || words->count > most)
        ad_usage_error("usage: arrayctl %s", usage);
}

static const char *as_path(const char *word)
{
    return word + (word[0] == '@' && access(word, F_OK) != 0);
}

int ad_run_put(ad_words words)
{
    if (has_argument_of(AD_OP_put, words) ||
        (words.count > 0 && strchr(words.items[0], '[') && access(words.items[0], F_OK) != 0))
        return ad_run_operation(&ad_ops[AD_OP_put], words);
    expect_operands(&words, 2, 2, "put FILE /NAME");
    const char *path = as_path(words.items[0]), *name = words.items[1];
    if (name[0] != '/' && access(name, F_OK) == 0)
        ad_usage_error("the file comes first: arrayctl put FILE /NAME");
    ad_require_shared("put", name, true);
    ad_deliver(&(ad_result){.name = name, .array = ad_upload_file(path, name)}, 1);
    return EXIT_SUCCESS;
}

int ad_run_get(ad_words words)
{
    if (has_argument_of(AD_OP_get, words))
        return ad_run_operation(&ad_ops[AD_OP_get], words);
    expect_operands(&words, 1, 2, "get /NAME [FILE]");
    ad_require_shared("get", words.items[0], false);
    ad_result result = {.name = "held", .print = words.count == 1};
    if (!result.print) {
        result.file = as_path(words.items[1]);
        ad_check_destination(result.file);
    }
    /* A name of our own keeps one instant's value, whoever rebinds the shared one. */
    const arrayd_value *reply;
    ad_check(ad_daemon(),
             arrayd_call(ad_daemon(), &reply, "put x=%s out=%s", words.items[0], result.name));
    result.array = ad_reply_array(reply);
    ad_deliver(&result, 1);
    return EXIT_SUCCESS;
}

static json_object *listing_row(const arrayd_value *entry)
{
    json_object *row = ad_json_pair("name", ad_json_from_reply(arrayd_field(entry, "name")));
    arrayd_array array = ad_reply_array(entry);
    ad_shape shape = ad_shape_of(&array);
    int64_t bytes = arrayd_array_bytes(&array);
    json_object_object_add(row, "dtype", json_object_new_string(arrayd_dtype_name(array.dtype)));
    if (ad_cli.json) {
        json_object_object_add(row, "shape", ad_json_shape(&array));
        json_object_object_add(row, "bytes", json_object_new_int64(bytes));
    } else {
        json_object_object_add(row, "shape", json_object_new_string(ad_shape_format(&shape).text));
        json_object_object_add(row, "size",
                               json_object_new_string(ad_bytes_text((double)bytes).text));
    }
    return row;
}

int ad_run_ls(ad_words words)
{
    expect_operands(&words, 0, 1, "ls [/PREFIX]");
    const char *prefix = words.count > 0 ? words.items[0] : "/", *after = NULL;
    ad_require_shared("ls", prefix, false);
    json_object *rows = json_object_new_array();
    const arrayd_value *page;
    do {
        ad_check(ad_daemon(), arrayd_call(ad_daemon(), &page, "list prefix=%s after=%s limit=%d",
                                          prefix, after, PAGE_NAMES));
        for (size_t i = 0; i < arrayd_count(page); i++) {
            json_object *row = listing_row(arrayd_item(page, i));
            json_object_array_add(rows, row);
            after = json_object_get_string(ad_json_get(row, "name"));
        }
    } while (arrayd_count(page) == PAGE_NAMES);
    ad_print_value(rows);
    return EXIT_SUCCESS;
}

void ad_print_rm_help(void)
{
    ad_print_options(rm_options, AD_COUNT(rm_options));
}

int ad_run_rm(ad_words words)
{
    const char *force = NULL;
    ad_take_options(&words, rm_options, AD_COUNT(rm_options), &force);
    expect_operands(&words, !force, words.count, "rm [--force] /NAME...");
    for (int i = 0; i < words.count; i++)
        ad_require_shared("rm", words.items[i], false);

    const char *missing = NULL;
    int removed = 0;
    for (int i = 0; i < words.count; i++) {
        const arrayd_value *existed;
        ad_check(ad_daemon(),
                 arrayd_call(ad_daemon(), &existed, "free names=[%s]", words.items[i]));
        removed += arrayd_as_bool(existed);
        if (!missing && !arrayd_as_bool(existed))
            missing = words.items[i];
    }
    if (missing && !force) {
        ad_die(AD_EXIT_FAILED, "not_found", "not_found: no array is named '%s'; removed %d of %d",
               missing, removed, words.count);
    }
    if (ad_cli.json)
        ad_json_print(ad_json_pair("removed", json_object_new_int(removed)));
    return EXIT_SUCCESS;
}

int ad_run_ops(ad_words words)
{
    expect_operands(&words, 0, 0, "ops");
    const arrayd_value *reply;
    ad_check(ad_daemon(), arrayd_call(ad_daemon(), &reply, "ops"));
    json_object *rows = ad_cli.json ? ad_json_from_reply(reply) : json_object_new_array();
    for (size_t i = 0; i < arrayd_count(reply) && !ad_cli.json; i++) {
        const arrayd_value *op = arrayd_item(reply, i);
        json_object *row = ad_json_pair("name", ad_json_from_reply(arrayd_field(op, "name")));
        json_object_object_add(row, "summary", ad_json_from_reply(arrayd_field(op, "summary")));
        json_object_array_add(rows, row);
    }
    ad_print_value(rows);
    return EXIT_SUCCESS;
}
