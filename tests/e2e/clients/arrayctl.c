/* arrayctl's commands, syntax, output and errors. */
#include "e2e/shell.h"
#include "proto/ops.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *command, *output;
} sessions[] = {
    /* Values */
    {"arrayctl take [10,20,30] 2,0", "[30, 10]\n"},
    {"arrayctl reduce 'x=[[1, 2], [3, 4]]' op=sum axis=0", "[4, 6]\n"},
    {"arrayctl reduce x=[1,nan,2] op=max skip_nan", "2.0\n"},
    {"arrayctl describe x=uint8[[1],[2]]", "dtype  uint8\nshape  [2,1]\n"},
    {"arrayctl get 'x={\"dtype\":\"int8\",\"shape\":[2,1],\"data\":[1,2]}'", "[[1],\n [2]]\n"},
    {"arrayctl full 'shape=(2,)' dtype=bool value=true", "[true, true]\n"},
    {"arrayctl index x=[[1,2],[3,4]] 'at=[null,{\"step\":-1}]'", "[[2, 1],\n [4, 3]]\n"},
    {"arrayctl -q put x=[1,0] out=/rows; arrayctl index x=[[[1,2],[3,4],[5,6]]] at=[:,::2,/rows]",
     "[[[2, 1],\n  [6, 5]]]\n"},
    {"arrayctl index x=[[1,2,3],[4,5,6]] at=-1,1:", "[5, 6]\n"},
    {"arrayctl -q put [1] /one; arrayctl concat arrays=[/one,[2],/one]", "[1, 2, 1]\n"},
    {"arrayctl -q put x=[1,2] out=/v; arrayctl eval 'a = v*k; b = -v; a, b' vars.v=/v vars.k=3",
     "a [3, 6]\nb [-1, -2]\n"},
    {"arrayctl eval 'a + k - 9007199254740993' vars.a=[9007199254740995] vars.k=9007199254740993",
     "[9007199254740995]\n"},
    {"arrayctl --json full [1] uint64 value=18446744073709551613",
     "{\"dtype\":\"uint64\",\"shape\":[1],\"data\":[18446744073709551613]}\n"},
    {"arrayctl arange start=-9007199254740993 stop=-9007199254740992", "[-9007199254740993]\n"},
    {"arrayctl get x=float16[0.1,65504,1e5,6e-8]", "[0.1, 65504.0, inf, 6e-08]\n"},
    {"arrayctl get x=bfloat16[0.1,3.14159,257]", "[0.1, 3.14, 256.0]\n"},
    {"arrayctl -q diff x=float16[1,1.5] out=@h.npy; arrayctl --json get x=@h.npy",
     "{\"dtype\":\"float16\",\"shape\":[1],\"data\":[0.5]}\n"},
    {"arrayctl -q sort x=bfloat16[[0.1,-2]] out=@h.csv; cat h.csv", "-2.0,0.1\n"},
    {"arrayctl eval expr=a+b vars=a:1 vars=b:[2]", "[3]\n"},

    /* Options */
    {"arrayctl full 2 int8 --timeout=5s value=-1; arrayctl --timeout 5s get x=-.5",
     "[-1, -1]\n-0.5\n"},
    {"arrayctl diff -1,2 -q; arrayctl eval vars.q=[1] -- -q", "[3]\n[-1]\n"},
    {"arrayctl rm -rf /absent; arrayctl bench ping -n3 -w0 --csv | cut -d, -f8", "requests\n3\n"},

    /* Destinations */
    {"arrayctl flags x=[1,1] out.heads=/h out.tails=-; arrayctl get /h",
     "/h: bool [2]\ntails [false, true]\n[true, false]\n"},
    {"arrayctl diff x=[1,4,9] out=@d.npy; arrayctl reduce x=@d.npy op=sum",
     "d.npy: int64 [2]\n8\n"},
    {"arrayctl diff x=[1,4] out=@- | arrayctl put - /piped; arrayctl get /piped - | arrayctl get "
     "x=@-",
     "/piped: int64 [1]\n[3]\n"},
    {"arrayctl -q diff x=[1] out=@e.npy; arrayctl put e.npy /e; arrayctl --connect $TCP get /e",
     "/e: int64 [0]\n[]\n"},

    /* Formats */
    {"arrayctl -q put [[0.30000000000000004,-0.0],[nan,5e-324]] /f; arrayctl get /f f.CSV; cat "
     "f.CSV",
     "f.CSV: float64 [2, 2]\n0.30000000000000004,-0.0\nnan,5e-324\n"},
    {"arrayctl -q flags [1,1] out.heads=@h.csv out.tails=@t.json; cat h.csv t.json",
     "true\nfalse\n{\"dtype\":\"bool\",\"shape\":[2],\"data\":[false,true]}\n"},
    {"for f in m.tsv m.txt; do arrayctl -q full 1,2 uint64 value=18446744073709551615 out=@$f; "
     "done;"
     "cat m.tsv m.txt",
     "18446744073709551615\t18446744073709551615\n18446744073709551615 18446744073709551615\n"},
    {"arrayctl -q arange 50000 out=@n.csv; seq 0 49999 | cmp - n.csv;"
     "arrayctl -q arange 0 out=@n.csv; arrayctl -q reduce [4] sum out=@s.csv; cat n.csv s.csv",
     "4\n"},
    {"arrayctl -q arange 2 out=@tmp.Xa3; mv tmp.Xa3 misnamed.csv; arrayctl get x=@misnamed.csv",
     "[0, 1]\n"},

    /* Printing */
    {"arrayctl get x=float32[0.1,1e6,1e20,1e-45,-0.0,-inf]",
     "[0.1, 1000000.0, 1e+20, 1e-45, -0.0, -inf]\n"},
    {"arrayctl get x=[0.30000000000000004,5e-324]", "[0.30000000000000004, 5e-324]\n"},
    {"arrayctl get x=[[[1,-20]],[[300,4]]]", "[[[  1, -20]],\n\n [[300,   4]]]\n"},
    {"arrayctl arange 2000", "[0, 1, 2, ..., 1997, 1998, 1999]  # int64 [2000]\n"},
    {"arrayctl arange 2000 --all | tr -cd , | wc -c", "1999\n"},
    {"arrayctl -q arange 2000 out=/n; arrayctl -q reshape /n 2,-1 out=/n; arrayctl get /n",
     "[[   0,    1,    2, ...,  997,  998,  999],\n"
     " [1000, 1001, 1002, ..., 1997, 1998, 1999]]  # int64 [2, 1000]\n"},
    {"arrayctl arange 1000000 --all | head -c 2", "[ "},

    /* JSON */
    {"arrayctl --json get x=[[nan,-inf],[0.5,2]]",
     "{\"dtype\":\"float64\",\"shape\":[2,2],\"data\":[[\"NaN\",\"-Infinity\"],[0.5,2.0]]}\n"},
    {"arrayctl get \"x=$(arrayctl get x=float32[nan,1] --json)\"", "[nan, 1.0]\n"},
    {"arrayctl --json get x=18446744073709551615",
     "{\"dtype\":\"uint64\",\"shape\":[],\"data\":18446744073709551615}\n"},
    {"arrayctl --json runs x=[7] out.values=/values",
     "{\"values\":{\"dtype\":\"int64\",\"shape\":[1],\"name\":\"/values\"}}\n"},
    {"arrayctl --json get /absent 2>/dev/null | cut -c -28",
     "{\"error\":{\"code\":\"not_found\"\n"},

    /* The store */
    {"arrayctl -q put [1,2] /ls/a; arrayctl -q put x=true out=/ls/long; arrayctl ls /ls/;"
     "arrayctl rm /ls/long; arrayctl ls /ls/ --json; arrayctl rm -f /ls/a /ls/b; arrayctl ls /ls/",
     "/ls/a     int64  [2]  16 B\n/ls/long  bool   []   1 B\n"
     "[{\"name\":\"/ls/a\",\"dtype\":\"int64\",\"shape\":[2],\"bytes\":16}]\n"},
    {"arrayctl -q put [0,1] /g/old; arrayctl -q arange 1 out=@g.npy;"
     "arrayctl replace /g names./g.offsets=/g/old names./g/x=@g.npy; arrayctl get -r /g/;"
     "arrayctl -q get -r /g saved; cmp saved/g/x.npy g.npy; arrayctl rm -r /g --json; arrayctl ls "
     "/g",
     "1\n/g.offsets [0, 1]\n/g/x [0]\n{\"removed\":2}\n"},
    {"arrayctl put [1] \"$(printf '/turn\\342\\200\\256ed')\"", "/turn\\u202eed: int64 [1]\n"},
    {"arrayctl ping; arrayctl stats | grep -c '^memory_limit .*iB)'", "pong\n1\n"},
    {"arrayctl ops | grep -c '^segment_reduce  *Reduce each list'", "1\n"},
    {"arrayctl take --help | grep -c 'raise, wrap, clip, reflect or fill; default raise'", "1\n"},
};

START_TEST(prints_what_was_asked)
{
    expect_output(sessions[_i].command, sessions[_i].output);
}
END_TEST

static const struct {
    const char *command;
    int status;
    const char *words;
} mistakes[] = {
    {"arrayctl", 2, "--help"},
    {"arrayctl segmnet_reduce", 2, "did you mean 'segment_reduce'?"},
    {"arrayctl argmax x=[1]", 2, "reduce x=/NAME op=argmax"},
    {"arrayctl take x=[1] indx=[0]", 2, "did you mean 'index'?"},
    {"arrayctl reduce x=[1] op=argmni", 2, "did you mean 'argmin'?"},
    {"arrayctl ping --jsno", 2, "did you mean '--json'?"},
    {"arrayctl ping --json=1", 2, "--json takes no value"},
    {"arrayctl bench -c", 2, "--connections needs a value"},
    {"arrayctl ls --force", 2, "unknown option '--force'"},
    {"arrayctl -x ls", 2, "unknown option '-x'"},
    {"arrayctl eval expr=a a=1", 2, "vars.a=VALUE"},
    {"arrayctl take x=[1]", 2, "take needs index"},
    {"arrayctl take x=[1] index=[0] axis=0.5", 2, "axis: expected an integer"},
    {"arrayctl take x=[1] x=[2]", 2, "x is given twice"},
    {"arrayctl get x=[1,", 2, "expected ']'"},
    {"arrayctl get x=[1,,2]", 2, "column 4"},
    {"arrayctl get x=[[1],[2,3]]", 2, "differ in length"},
    {"arrayctl get x=[99999999999999999999]", 2, "does not fit"},
    {"arrayctl index x=[1] at=[1:2:3:4]", 2, "start:stop:step"},
    {"arrayctl diff x=[1] out=d", 2, "would vanish"},
    {"arrayctl get pt", 2, "did you mean /pt?"},
    {"arrayctl flags x=[1] out=/f", 2, "heads or tails"},
    {"arrayctl flags x=[1] out.head=/f", 2, "did you mean 'heads'?"},
    {"touch f.npy; arrayctl reduce x=f.npy op=sum", 2, "write @f.npy"},
    {"touch f.npy; arrayctl put /f f.npy", 2, "the file comes first"},
    {"arrayctl take x=[1] index=[7]", 1, "[position=0 value=7]"},
    {"arrayctl rm /absent", 1, "no array is named '/absent'"},
    {"arrayctl rm -r /absent", 1, "no array is named '/absent'"},
    {"arrayctl -q put [1] /up/../../x; arrayctl get -r /up in/here", 1, "cannot be a path inside"},
    {"arrayctl put absent.npy /a", 1, "absent.npy: No such file"},
    {"arrayctl arange 99 out=@- | head -c 200 | arrayctl put - /a", 1, "cut off"},
    {"arrayctl arange 3 dtype=bfloat16 out=@b.npy", 1, "a .npy file cannot hold bfloat16"},
    {"arrayctl arange 3 out=@absent/a.npy", 1, "cannot write absent/a.npy"},
    {"arrayctl get /a a.parquet", 2, "does not write .parquet files"},
    {"arrayctl arange 3 out=@a.csv.gz", 2, "does not write .gz files"},
    {"arrayctl full 1,1,1 int8 out=@cube.csv || test -e cube.csv", 1, "has 3 axes"},
    {"echo 1,2 >in.csv; arrayctl put in.csv /a", 1, "python -m arrayd load"},
    {"echo [1] >in.json; arrayctl get x=@in.json", 1, "takes JSON as a value"},
    {"arrayctl ping >/dev/full", 1, "No space left"},
    {"arrayctl \"$(printf 'a\\033[2J')\"", 2, "'a\\u001b[2J'"},
    {"arrayctl --connect unix:absent.sock ping", 3, "is arrayd running?"},
};

START_TEST(says_what_is_wrong)
{
    expect_complaint(mistakes[_i].command, mistakes[_i].status, mistakes[_i].words);
}
END_TEST

START_TEST(moves_arrays_larger_than_a_message)
{
    expect_output(
        "arrayctl -q arange 9000001 out=@big.npy; arrayctl -q put big.npy /big;"
        "arrayctl get /big - --no-shm | cmp - big.npy; arrayctl -q put big.npy /big --no-shm;"
        "arrayctl get /big - --connect $TCP | cmp - big.npy;"
        "arrayctl reduce x=@big.npy op=sum; rm big.npy",
        "40500004500000\n");
    expect_output("arrayctl get x=/big start=1 count=8999999; arrayctl runs /big;"
                  "arrayctl eval 'a = -x; b = x; (a, b)' vars.x=/big; arrayctl rm /big",
                  "[1, 2, 3, ..., 8999997, 8999998, 8999999]  # int64 [8999999]\n"
                  "values [0, 1, 2, ..., 8999998, 8999999, 9000000]  # int64 [9000001]\n"
                  "offsets [0, 1, 2, ..., 8999999, 9000000, 9000001]  # int64 [9000002]\n"
                  "a [0, -1, -2, ..., -8999998, -8999999, -9000000]  # int64 [9000001]\n"
                  "b [0, 1, 2, ..., 8999998, 8999999, 9000000]  # int64 [9000001]\n");
}
END_TEST

START_TEST(lists_more_than_a_page)
{
    arrayd_client *client = daemon_connect(&suite_daemon);
    for (int i = 0; i < 2000; i++)
        arrayd_send(client, "put x=[1] out=/many/%d", i);
    assert_ok(client, arrayd_wait(client, NULL));
    arrayd_close(client);
    expect_output("arrayctl ls /many/ | uniq | wc -l", "2000\n");
}
END_TEST

static void drop_layout(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        if (!strchr(" \n", *from) && !(from[0] == ',' && from > text && from[-1] == ']'))
            *to++ = *from;
    }
    *to = '\0';
}

/* Each example is run as its help shows it, so that the quoting is tested too. */
START_TEST(runs_the_example_of_an_operation)
{
    const ad_op_spec *op = &ad_ops[_i];
    const shell_result *got = shell("arrayctl -q put [1,2,3] /a; arrayctl -q put [[1,2]] /matrix;"
                                    "arrayctl help %s | sed -n 's/^  [$] //p' >example.sh;"
                                    "test -s example.sh; . ./example.sh",
                                    op->name);
    ck_assert_msg(got->status == 0, "%s: %s", op->name, got->err);
    const char *arrow = strstr(op->example, "->");
    if (!arrow)
        return;
    char stated[256], printed[256];
    snprintf(stated, sizeof stated, "%s", arrow + strlen("->"));
    snprintf(printed, sizeof printed, "%.255s", got->out);
    drop_layout(stated);
    drop_layout(printed);
    ck_assert_str_eq(printed, stated);
}
END_TEST

START_TEST(the_reference_is_current)
{
    const shell_result *got =
        shell("operations_doc | cmp - '%s'", SOURCE_FILE("docs/operations.md"));
    ck_assert_msg(got->status == 0, "run: cmake --build build --target operations-doc\n%s",
                  got->err);
}
END_TEST

TEST_SUITE(arrayctl)
{
    use_cpu_daemon(tests);
    tcase_add_loop_test(tests, prints_what_was_asked, 0, AD_COUNT(sessions));
    tcase_add_loop_test(tests, says_what_is_wrong, 0, AD_COUNT(mistakes));
    tcase_add_test(tests, moves_arrays_larger_than_a_message);
    tcase_add_test(tests, lists_more_than_a_page);
    for (int i = 0; i < AD_OP_COUNT; i++) {
        if (ad_ops[i].example[0])
            tcase_add_loop_test(tests, runs_the_example_of_an_operation, i, i + 1);
    }
    if (access(SOURCE_FILE("docs/operations.md"), R_OK) == 0)
        tcase_add_test(tests, the_reference_is_current);
    else
        skip_tests(1, "docs/operations.md", "the source tree is not here");
}
