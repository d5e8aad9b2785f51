/* Known answers, edge cases and errors of the core operations. */
#include "e2e/operations/answers.h"

#define MATRIX ARRAY(int32, "2,3", 1, 2, 3, 4, 5, 6)
#define JAGGED "x=[3.0, 1, 1, 5, nan, 2] offsets=[0, 3, 3, 6]"
#define GROUPED "x=[4, 7, 4, 1, 7] parents=[2, 0, 2, 0, 0] groups=4"
#define MILLION "arange stop=1000003 out=x; "

static const known_answer answers[] = {
    {"full shape=[2,2] dtype=int16 value=-3", "int16[2,2] -3 -3 -3 -3"},
    {"full shape=[] dtype=float32", "float32[] 0"},
    {"full shape=[3,0] dtype=bool", "bool[3,0]"},
    {"full shape=[1] dtype=uint64 value=18446744073709551615", "uint64[1] 18446744073709551615"},
    {"full shape=[1] dtype=int8 value=128", "invalid value 128"},
    {"full shape=[-1] dtype=int8", "invalid shape"},

    {"reshape x=" MATRIX " shape=[-1,2]", "int32[3,2] 1 2 3 4 5 6"},
    {"reshape x=[7] shape=[]", "int64[] 7"},
    {"reshape x=" MATRIX " shape=[4]", "invalid shape"},
    {"reshape x=" MATRIX " shape=[-1,-1]", "invalid shape"},

    {"carry index=" ARRAY(uint8, "3", 2, 0, 255) " length=256", "int64[3] 2 0 255"},
    {"carry index=[] length=0", "int64[0]"},
    {"carry index=[0,5,-1,9] length=5", "out_of_range position=1 value=5"},
    {"carry index=[0,-1] length=5", "out_of_range position=1 value=-1"},
    {"carry index=" ARRAY(uint64, "1", 18446744073709551615) " length=5",
     "out_of_range value=18446744073709551615"},
    {"carry index=[0.5] length=5", "invalid index"},
    {MILLION "carry index=x length=700000", "out_of_range position=700000"},

    {"carry_missing index=[3,-1,0,-7] length=4",
     "carry: int64[2] 3 0; outindex: int64[4] 0 -1 1 -1"},
    {"carry_missing index=[-1] length=0", "carry: int64[0]; outindex: int64[1] -1"},
    {"carry_missing index=[-1,4] length=4", "out_of_range position=1 value=4"},
    {"carry_missing index=" ARRAY(uint64, "1", 9223372036854775808) " length=4",
     "out_of_range position=0"},

    {"take x=[10,20,30] index=" ARRAY(int8, "2,2", 2, 0, 1, 1), "int64[2,2] 30 10 20 20"},
    {"take x=" MATRIX " index=[2,0] axis=-1", "int32[2,2] 3 1 6 4"},
    {"take x=" MATRIX " index=" ARRAY(int64, "", 1), "int32[3] 4 5 6"},
    {"take x=[10,20,30] index=[-4,-1,3,7] mode=wrap", "int64[4] 30 30 10 20"},
    {"take x=[10,20,30] index=[-4,-1,3,7] mode=clip", "int64[4] 10 10 30 30"},
    {"take x=[10,20,30] index=[-5,-1,3,7] mode=reflect", "int64[4] 20 10 30 20"},
    {"take x=[10,20,30] index=[-9223372036854775808] mode=wrap", "int64[1] 20"},
    {"take x=[10,20,30] index=" ARRAY(uint64, "1", 18446744073709551615) " mode=clip",
     "int64[1] 30"},
    {"take x=" MATRIX " index=[2,0] mode=fill fill=-9", "int32[2,3] -9 -9 -9 1 2 3"},
    {"take x=[] index=[0] mode=fill fill=4", "int64[1] 4"},
    {"take x=[] index=[0] mode=wrap", "out_of_range position=0"},
    {"take x=" ARRAY(int8, "2,0", ) " index=[1,2]", "out_of_range position=1 value=2"},
    {"take x=[10,20] index=[0,-1]", "out_of_range position=1 value=-1"},
    {"take x=[10,20] index=[0] axis=1", "invalid axis"},

    {"index x=" MATRIX " at=[-1]", "int32[3] 4 5 6"},
    {"index x=" MATRIX " at=[nil,{step=-2}]", "int32[2,2] 3 1 6 4"},
    {"index x=" MATRIX " at=[[1,1,0],[2,0]]", "int32[3,2] 6 4 6 4 3 1"},
    {"index x=" MATRIX " at=[{start=-9,stop=9},[4]] mode=wrap", "int32[2,1] 2 5"},
    {"index x=" MATRIX " at=[{start=2}]", "int32[0,3]"},
    {"index x=" MATRIX " at=[{start=2},[3]]", "out_of_range position=0 value=3"},
    {"index x=" MATRIX " at=[2] mode=clip", "out_of_range value=2"},
    {"index x=" MATRIX " at=[{step=0}]", "invalid step"},
    {"index x=" MATRIX " at=[0,0,0]", "invalid at"},

    {"assign x=[0,0,0] at=[[1,2,1]] value=[5,6,7]", "int64[3] 0 7 6"},
    {"assign x=" MATRIX " at=[[0,0],[1,1]] value=" ARRAY(int32, "2,2", 7, 8, 9, 10),
     "int32[2,3] 1 10 3 4 5 6"},
    {"assign x=" MATRIX " at=[nil,{step=2}] value=" ARRAY(int32, "2", 8, 9),
     "int32[2,3] 8 2 9 8 5 9"},
    {"assign x=" MATRIX " at=[1] value=0", "int32[2,3] 1 2 3 0 0 0"},
    {"assign x=[0,0,0] at=[[-1,5]] value=[1,2] mode=clip", "int64[3] 1 0 2"},
    {"put x=[1,2,3] out=a; assign x=a at=[{step=-1}] value=a out=a; get x=a", "int64[3] 3 2 1"},
    {"put x=[1,2] out=a; put x=a out=b; assign x=a at=[0] value=9 out=a; get x=b", "int64[2] 1 2"},
    {"assign x=[0,0] at=[[0,2]] value=1", "out_of_range position=1 value=2"},
    {"assign x=[0,0] at=[nil] value=[1,2,3]", "invalid value"},
    {"assign x=[0,0] at=[nil] value=[1.5,2]", "invalid value"},

    {"reduce x=" MATRIX " op=sum", "int64[] 21"},
    {"reduce x=" MATRIX " op=prod axis=0", "int64[3] 4 10 18"},
    {"reduce x=" MATRIX " op=mean axis=1", "float64[2] 2 5"},
    {"reduce x=" MATRIX " op=max axis=-1 initial=4", "int32[2] 4 6"},
    {"reduce x=" ARRAY(uint8, "2", 255, 255) " op=sum", "uint64[] 510"},
    {"reduce x=[9223372036854775807,1] op=sum", "int64[] -9223372036854775808"},
    {"reduce x=[2,1,1,2] op=argmin", "int64[] 1"},
    {"reduce x=[0.0,-0.0] op=argmin", "int64[] 0"},
    {"reduce x=" ARRAY(int8, "2", 127, 127) " op=argmin", "int64[] 0"},
    {"reduce x=[1,nan,-inf,nan] op=argmin", "int64[] 1"},
    {"reduce x=[1,nan,3] op=max", "float64[] nan"},
    {"reduce x=[1,nan,3] op=mean skip_nan=true", "float64[] 2"},
    {"reduce x=[nan,inf] op=argmin skip_nan=true", "int64[] 1"},
    {"reduce x=[nan] op=argmax skip_nan=true", "int64[] -1"},
    {"reduce x=[nan,0] op=any", "bool[] 1"},
    {"reduce x=[nan,0] op=any skip_nan=true", "bool[] 0"},
    {"reduce x=[nan,-0.0,2] op=count_nonzero", "int64[] 2"},
    {"reduce x=[nan,0,2] op=count skip_nan=true", "int64[] 2"},
    {"reduce x=" ARRAY(float32, "0,2", ) " op=min axis=0", "float32[2] inf inf"},
    {"reduce x=" ARRAY(bool, "0", ) " op=min", "bool[] 1"},
    {"reduce x=" ARRAY(int16, "0", ) " op=max", "int16[] -32768"},
    {"reduce x=[] op=mean", "float64[] nan"},
    {"reduce x=[] op=all", "bool[] 1"},
    {"reduce x=[1] op=mean initial=1", "invalid initial"},
    {"reduce x=[1] op=median", "invalid median"},
    {MILLION "reduce x=x op=sum", "int64[] 500002500003"},
    {"arange stop=900000 out=x; reshape x=x shape=[-1,3] out=x; reduce x=x op=argmax axis=0",
     "int64[3] 299999 299999 299999"},

    {"segment_reduce " JAGGED " op=sum initial=10", "float64[3] 15 10 nan"},
    {"segment_reduce " JAGGED " op=prod skip_nan=true", "float64[3] 3 1 10"},
    {"segment_reduce " JAGGED " op=min", "float64[3] 1 inf nan"},
    {"segment_reduce " JAGGED " op=argmin", "int64[3] 1 -1 4"},
    {"segment_reduce " JAGGED " op=argmin skip_nan=true local=true", "int64[3] 1 -1 2"},
    {"segment_reduce " JAGGED " op=count", "int64[3] 3 0 3"},
    {"segment_reduce x=[1,2,4,8] offsets=" ARRAY(uint8, "2", 1, 3) " op=sum", "int64[1] 6"},
    {"segment_reduce x=[1] offsets=[1] op=sum", "int64[0]"},
    {"segment_reduce " GROUPED " op=argmax", "int64[4] 1 -1 0 -1"},
    {"segment_reduce " GROUPED " op=mean", "float64[4] 5 nan 4 nan"},
    {"segment_reduce x=[1,2,4] parents=[1,1,3] groups=5 op=sum", "int64[5] 0 3 0 4 0"},
    {"segment_reduce x=[1,2] parents=[0,2] groups=2 op=sum", "out_of_range position=1 value=2"},
    {"segment_reduce " GROUPED " op=argmax local=true", "invalid local"},
    {"segment_reduce x=[1,2] offsets=[0,3] op=sum", "invalid offsets"},
    {"segment_reduce x=[1,2] offsets=[0,2,1] op=sum", "invalid offsets"},
    {"segment_reduce x=[1,2] offsets=[-1,2] op=sum", "invalid offsets"},
    {"segment_reduce x=[1,2] offsets=[] op=sum", "invalid offsets"},
    {"segment_reduce x=[1,2] op=sum", "invalid offsets"},
    {MILLION "segment_reduce x=x offsets=[2,5,300000,300000,1000003] op=sum",
     "int64[4] 9 44999849990 0 455002650003"},
    {MILLION "segment_reduce x=x offsets=[2,300000,1000003] op=argmax local=true",
     "int64[2] 299997 700002"},
    {MILLION "take x=[1,0] index=x mode=wrap out=p; segment_reduce x=x parents=p groups=2 op=sum",
     "int64[2] 250001000001 250001500002"},

    {"flags x=[7,7,2]", "heads: bool[3] 1 0 1; tails: bool[3] 0 1 1"},
    {"flags x=[7,7,2] before=7 after=2", "heads: bool[3] 0 0 1; tails: bool[3] 0 1 0"},
    {"flags x=[1,2,2] op=gt before=5 after=3", "heads: bool[3] 0 1 0; tails: bool[3] 1 0 1"},
    {"flags x=[nan,nan,0,-0.0] op=eq", "heads: bool[4] 1 0 0 1; tails: bool[4] 0 0 1 1"},
    {"flags x=[]", "heads: bool[0]; tails: bool[0]"},
    {"flags x=" MATRIX, "invalid x"},

    {"diff x=[1,4,9] before=0 after=10", "int64[4] 1 3 5 1"},
    {"diff x=" MATRIX " axis=0 after=0", "int32[2,3] 3 3 3 -4 -5 -6"},
    {"diff x=" ARRAY(uint8, "2", 1, 0), "uint8[1] 255"},
    {"diff x=[5]", "int64[0]"},
    {"diff x=[] before=2 after=7", "int64[1] 5"},
    {"diff x=[true]", "invalid bool"},
};

START_TEST(gives_the_known_answer)
{
    check_answer(answers[_i]);
}
END_TEST

BACKEND_SUITE(core_answers)
{
    backend_loop_test(suite, gives_the_known_answer, 0, AD_COUNT(answers));
}
